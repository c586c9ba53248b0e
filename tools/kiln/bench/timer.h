#pragma once

#include <kiln/requests.h>

#include <memory>
#include <string_view>

#include "bench/kernel_trace.h"

namespace kiln::tool {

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
