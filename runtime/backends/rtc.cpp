#include "runtime/backends/rtc.h"

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

/// hipRTC writes the source and its headers to a folder, as in /tmp/comgr-1a2b/include/.
std::string without_temporary_folders(std::string log) {
  for (std::size_t at = 0; (at = log.find("/comgr-", at)) != std::string::npos;) {
    const std::size_t end = log.find('/', log.find('/', at + 1) + 1);
    if (end >= log.find('\n', at)) break;
    at = log.find_last_of(" \n", at) + 1;
    log.erase(at, end + 1 - at);
  }
  return log;
}

}  // namespace

RtcProgram::RtcProgram(const RtcApi& api, const TranslationUnit& unit) : api_(api), unit_(unit) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : unit.headers) {
    names.push_back(header.name.data());
    texts.push_back(header.text.data());
  }
  check(api.create(&program_, unit.text.c_str(), api.source_name, static_cast<int>(names.size()),
                   texts.data(), names.data()));
}

void RtcProgram::check(int status) const {
  if (status != 0)
    fail(ErrorKind::unavailable, "{} failed: {}", api_.title, api_.error_string(status));
}

std::string RtcProgram::fetch(int (*size_of)(NativeProgram, std::size_t*),
                              int (*copy)(NativeProgram, char*)) const {
  std::size_t size = 0;
  check(size_of(program_, &size));
  std::string bytes(size, '\0');
  if (size > 0) check(copy(program_, bytes.data()));
  return bytes;
}

Binary RtcProgram::compile(std::vector<std::string> options, const Target& target) {
  for (const std::string& kernel : unit_.kernels) check(api_.add_name(program_, kernel.c_str()));
  options.insert(options.end(), unit_.options.begin(), unit_.options.end());
  std::vector<const char*> pointers;
  pointers.reserve(options.size());
  for (const std::string& option : options) pointers.push_back(option.c_str());

  const std::string summary =
      fmt::format("{} could not compile {} for {}", api_.title, unit_.kernels.front(), target.name);
  if (const int status =
          api_.compile(program_, static_cast<int>(pointers.size()), pointers.data())) {
    std::string log = fetch(api_.log_size, api_.log);
    std::erase(log, '\0');
    if (log.empty())
      log = fmt::format("{}, and no log. Is TMPDIR a writable folder?", api_.error_string(status));
    report_compile_error(summary, without_temporary_folders(log), target.backend);
  }

  Binary binary{fetch(api_.code_size, api_.code), {}};
  for (const std::string& kernel : unit_.kernels) {
    const char* symbol = nullptr;
    if (api_.lowered_name(program_, kernel.c_str(), &symbol) != 0 || symbol == nullptr) {
      throw CompileError(summary, kernel + " is not a kernel");
    }
    binary.kernels.push_back({kernel, symbol, {}});
  }
  return binary;
}

}  // namespace kiln
