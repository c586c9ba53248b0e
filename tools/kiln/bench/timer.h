#pragma once

#include <kiln/requests.h>

#include <memory>
#include <string_view>

#include "bench/kernel_trace.h"

namespace kiln::tool {

/// Whether the request writes this output in place.
bool is_input(const PreparedRequest& request, const Tensor& output);

/// The small tensors of integers that a request updates in place. One may be a position in a cache,
/// which would run off its end over many launches.
class Counters {
 public:
  explicit Counters(const PreparedRequest& request);
  /// Gives them the values that they had then.
  void rewind() const;

 private:
  std::vector<std::pair<Tensor, std::vector<std::byte>>> starts_;
};

/// Times a request on its device, with none of its data in the device's cache.
class Timer {
 public:
  explicit Timer(const Runtime& runtime);

  /// Where the times come from.
  std::string_view clock() const { return trace_ ? "CUPTI" : "events"; }

  struct Launch {
    double microseconds = 0;
    /// Only CUPTI tells them apart.
    std::vector<KernelTrace::Kernel> kernels{};
  };

  /// The launch that took the median time.
  Launch measure(const PreparedRequest& request);

 private:
  void flush_cache() const;

  Stream stream_;
  int repetitions_;
  std::unique_ptr<KernelTrace> trace_;
  Tensor ballast_;
  Function flush_;
};

}  // namespace kiln::tool
