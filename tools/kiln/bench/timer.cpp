#include "bench/timer.h"

#include <algorithm>
#include <vector>

#include "values.h"

namespace kiln::tool {
namespace {

constexpr std::string_view flush_name = "flush_cache";

// Reading leaves the cache clean, so that the timed kernel pays for no earlier one's writes.
constexpr const char* flush_source = R"(
extern "C" __global__ void flush_cache(uint4* ballast) {
  uint4& part = ballast[blockIdx.x * blockDim.x + threadIdx.x];
  if ((part.x | part.y | part.z | part.w) != 0) part.x = 0;
})";

/// More than the device's last cache holds. NVIDIA's is the L2, of up to 126 MiB. AMD has an
/// Infinity Cache behind that, of 256 MiB on the MI300X. A small card has a small cache.
std::int64_t ballast_bytes_for(const DeviceInfo& device) {
  const std::uint64_t mebibytes = device.id.starts_with("hip") ? 512 : 128;
  const std::uint64_t room = device.memory_bytes / 16 >> 20;
  return static_cast<std::int64_t>(std::clamp<std::uint64_t>(room, 1, mebibytes) << 20);
}

}  // namespace

bool is_input(const PreparedRequest& request, const Tensor& output) {
  return std::ranges::any_of(request.inputs, [&](const Operand& input) {
    return std::holds_alternative<Tensor>(input) && std::get<Tensor>(input).data() == output.data();
  });
}

Counters::Counters(const PreparedRequest& request) {
  constexpr std::int64_t most_elements = 4096;
  for (const Tensor& output : request.outputs) {
    if (is_float(output.dtype()) || output.size() > most_elements || !is_input(request, output))
      continue;
    std::vector<std::byte> bytes(static_cast<std::size_t>(output.size()) * size_of(output.dtype()));
    output.read(bytes);
    starts_.emplace_back(output, std::move(bytes));
  }
}

void Counters::rewind() const {
  for (const auto& [tensor, bytes] : starts_) tensor.write(bytes);
}

Timer::Timer(const Runtime& runtime)
    : stream_(runtime.default_stream()),
      repetitions_(runtime.device().id.starts_with("host") ? 3 : 31) {
  if (runtime.device().id.starts_with("host")) return;
  if (runtime.device().id.starts_with("cuda")) trace_ = KernelTrace::open();
  const std::int64_t bytes = ballast_bytes_for(runtime.device());
  ballast_ = runtime.tensor(std::vector<std::uint8_t>(bytes), {bytes});
  flush_ = runtime.compile({.source = flush_source, .kernels = {std::string(flush_name)}})
               .function(flush_name);
}

void Timer::flush_cache() const {
  if (flush_) flush_.launch({.grid = ballast_.size() / 16 / 256, .block = 256}, ballast_);
}

Timer::Launch Timer::measure(const PreparedRequest& request) {
  const Counters counters(request);
  const auto launch = [&] { request.plan.launch(request.inputs, request.outputs); };
  for (int i = 0; i < 2; ++i) {
    launch();
    counters.rewind();
  }
  stream_.synchronize();
  std::vector<Launch> times;
  if (trace_) {
    trace_->take();
    for (int i = 0; i < repetitions_; ++i) {
      flush_cache();
      stream_.synchronize();
      launch();
      stream_.synchronize();
      counters.rewind();
    }
    for (const KernelTrace::Kernel& kernel : trace_->take()) {
      if (kernel.name == flush_name) {
        times.emplace_back();
      } else if (!times.empty()) {
        times.back().microseconds += kernel.duration_us;
        times.back().kernels.push_back(kernel);
      }
    }
    if (times.empty()) throw Error(ErrorKind::device, "CUPTI recorded no kernel");
  } else {
    for (int i = 0; i < repetitions_; ++i) {
      flush_cache();  // It is still running as the rest is queued, which hides the launch's cost.
      const Event start = stream_.record();
      launch();
      times.push_back({1e3 * stream_.record().milliseconds_since(start)});
      counters.rewind();
    }
  }
  std::ranges::sort(times, {}, &Launch::microseconds);
  return times[times.size() / 2];
}

}  // namespace kiln::tool
