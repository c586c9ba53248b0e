#include "bench/kernel_trace.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <utility>

namespace kiln::tool {
namespace {

constexpr int concurrent_kernel = 10;  // CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL

/// The part of CUpti_ActivityKernel that its versions 4 to 10 agree on.
struct Record {
  std::uint32_t kind;
  std::uint32_t before_times[3];
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t before_name[9];
  const char* name;
};

/// CUPTI's callbacks take no context, and come from its own thread.
struct Collector {
  int (*next_record)(std::uint8_t* buffer, std::size_t size, Record** record) = nullptr;
  std::mutex mutex;
  std::vector<KernelTrace::Kernel> kernels;
  std::uint64_t epoch_ns = 0;
} collector;

void give_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = std::size_t{1} << 20;
  *buffer = new std::uint8_t[*size];
  *most_records = 0;
}

void take_buffer(void* /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*size*/, std::size_t used) {
  const std::scoped_lock lock(collector.mutex);
  for (Record* record = nullptr; collector.next_record(buffer, used, &record) == 0;) {
    if (record->kind != concurrent_kernel) continue;
    if (collector.epoch_ns == 0) collector.epoch_ns = record->start_ns;
    const auto microseconds = [](std::uint64_t ns) {
      return static_cast<double>(static_cast<std::int64_t>(ns)) / 1e3;
    };
    collector.kernels.push_back({record->name, microseconds(record->start_ns - collector.epoch_ns),
                                 microseconds(record->end_ns - record->start_ns)});
  }
  delete[] buffer;
}

void* open_cupti() {
  const char* home = std::getenv("CUDA_HOME");
  const std::string root = home != nullptr && *home != '\0' ? home : "/usr/local/cuda";
  for (const std::string& folder :
       {std::string(), root + "/lib64/", root + "/extras/CUPTI/lib64/"}) {
    for (const char* name : {"libcupti.so.13", "libcupti.so.12"}) {
      if (void* library = ::dlopen((folder + name).c_str(), RTLD_LAZY)) return library;
    }
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<KernelTrace> KernelTrace::open() {
  void* library = open_cupti();
  if (library == nullptr) return nullptr;
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(::dlsym(library, name));
    return function != nullptr;
  };
  auto trace = std::make_unique<KernelTrace>();
  int (*register_callbacks)(decltype(give_buffer)*, decltype(take_buffer)*) = nullptr;
  int (*enable)(int kind) = nullptr;
  const bool started = bind(register_callbacks, "cuptiActivityRegisterCallbacks") &&
                       bind(enable, "cuptiActivityEnable") &&
                       bind(collector.next_record, "cuptiActivityGetNextRecord") &&
                       bind(trace->flush_, "cuptiActivityFlushAll") &&
                       register_callbacks(give_buffer, take_buffer) == 0 &&
                       enable(concurrent_kernel) == 0;
  return started ? std::move(trace) : nullptr;
}

std::vector<KernelTrace::Kernel> KernelTrace::take() {
  flush_(1);
  const std::scoped_lock lock(collector.mutex);
  std::ranges::sort(collector.kernels, {}, &Kernel::start_us);
  // A kernel that starts early only waits, until the one ahead of it ends.
  double busy_until_us = 0;
  for (Kernel& kernel : collector.kernels) {
    const double end_us = kernel.start_us + kernel.duration_us;
    if (&kernel != collector.kernels.data() && kernel.start_us < busy_until_us) {
      kernel.start_us = busy_until_us;
      kernel.duration_us = std::max(end_us - busy_until_us, 0.0);
    }
    busy_until_us = kernel.start_us + kernel.duration_us;
  }
  return std::exchange(collector.kernels, {});
}

}  // namespace kiln::tool
