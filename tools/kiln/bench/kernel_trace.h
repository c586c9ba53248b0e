#pragma once

#include <memory>
#include <string>
#include <vector>

namespace kiln::tool {

/// The GPU's own record of the kernels that it ran, from NVIDIA's CUPTI. At most one may exist.
class KernelTrace {
 public:
  struct Kernel {
    std::string name;
    double start_us;
    double duration_us;
  };

  /// Null if CUPTI is not installed, or another profiler has it.
  static std::unique_ptr<KernelTrace> open();

  /// The kernels that have finished since the last call, in the order in which they started.
  std::vector<Kernel> take();

 private:
  int (*flush_)(unsigned flags) = nullptr;
};

}  // namespace kiln::tool
