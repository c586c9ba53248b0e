#include "context.h"

#include <kiln/error.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <span>
#include <string>
#include <tuple>

#include "progress_bar.h"

namespace kiln::python {
namespace {

/// Never destroyed, since Python is gone by then.
auto& usual_contexts() {
  static auto& contexts = *new std::map<std::pair<int, int>, std::shared_ptr<Context>>;
  return contexts;
}

/// Never destroyed, since a daemon thread may outlast the destructors.
std::string& installed_command() {
  static auto& path = *new std::string;
  return path;
}

std::string name_of(DLDevice device) {
  if (device.device_type == kDLCPU) return "host";
  if (device.device_type != kDLCUDA && device.device_type != kDLROCM)
    throw Error(ErrorKind::invalid_argument,
                "Kiln has no device of DLPack's type " + std::to_string(device.device_type));
  return (device.device_type == kDLCUDA ? "cuda:" : "hip:") + std::to_string(device.device_id);
}

}  // namespace

Context::Context(Options options, nb::object on_log) : on_log_(std::move(on_log)) {
  if (on_log_) options.log = logger_for(on_log_);
  options.progress = [](const Progress& progress) {
    if (!progress.has_ended) handle_signals();
  };
  terminal::report_to_bar(options);
  if (!options.command && std::getenv("KILN_COMMAND") == nullptr)
    options.command = installed_command();
  runtime_ = without_gil([&] { return Runtime(options); });
  const std::string& id = runtime_->device().id;
  on_host_ = id.starts_with("host");
  if (!on_host_) ordinal_ = std::stoi(id.substr(id.find(':') + 1));
}

Context::~Context() {
  // It waits for any background compile, whose log message needs the GIL.
  const Unlocked unlocked;
  seen_ = {};
  stream_ = {};
  runtime_.reset();
}

std::shared_ptr<Context> Context::usual(DLDevice device) {
  const std::pair<int, int> key(device.device_type, device.device_id);
  if (const auto found = usual_contexts().find(key); found != usual_contexts().end())
    return found->second;
  const auto opened = std::make_shared<Context>(Options{.device = name_of(device)});
  return usual_contexts().emplace(key, opened).first->second;
}

void Context::forget_usual() { std::exchange(usual_contexts(), {}); }

void Context::set_installed_command(const nb::bytes& path) { installed_command() = path.c_str(); }

const Stream& Context::stream_of(void* native) {
  if (!stream_ || stream_.native() != native) stream_ = runtime_->wrap_stream(native);
  return stream_;
}

const Tensor& Context::view_of(const DLTensor& described) {
  const std::byte* address = static_cast<std::byte*>(described.data) + described.byte_offset;
  const auto rank = static_cast<std::size_t>(described.ndim);
  const std::span strides(described.strides, described.strides != nullptr ? rank : 0);
  const auto fields = [](const auto& each) {
    return std::tie(each.device.device_type, each.device.device_id, each.dtype.code,
                    each.dtype.bits, each.dtype.lanes);
  };
  Seen& seen = seen_[reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15 >> 56];
  if (seen.tensor && seen.tensor.data() == address && fields(seen) == fields(described) &&
      std::ranges::equal(seen.strides, strides) &&
      std::ranges::equal(seen.tensor.shape(), std::span(described.shape, rank)))
    return seen.tensor;
  DLManagedTensor borrowed{described, nullptr, nullptr};
  seen = {described.device,
          described.dtype,
          {strides.begin(), strides.end()},
          runtime_->from_dlpack(&borrowed)};
  return seen.tensor;
}

}  // namespace kiln::python
