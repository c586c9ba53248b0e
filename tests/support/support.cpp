#include "tests/support/support.h"

#include <cstdlib>
#include <fstream>

#include "runtime/core/text.h"

namespace kiln::test {

namespace fs = std::filesystem;

std::vector<fs::path> Folder::files(std::string_view ending) const {
  std::vector<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(path())) {
    if (entry.is_regular_file() && entry.path().string().ends_with(ending)) found.push_back(entry);
  }
  return found;
}

Setting::Setting(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  value != nullptr ? ::setenv(name, value, 1) : ::unsetenv(name);
}

Setting::~Setting() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

void write_file(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return fmt::format("{}: {}", name_of(error.kind()), error.what());
  }
  return "no error";
}

Options options_for(const std::string& device) {
  static const Folder cache;
  return {.device = device, .cache_dir = cache.path(), .specialize = Specialize::dynamic};
}

void OnDevice::SetUp() {
  try {
    runtime_.emplace(options_for(GetParam()));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unavailable) throw;
    GTEST_SKIP() << "there is no " << GetParam() << " device";
  }
}

std::vector<std::string> devices() {
  const std::string chosen = environment("KILN_TEST_DEVICES");
  return split(chosen.empty() ? "host,host64,cuda,hip" : chosen, ",");
}

}  // namespace kiln::test
