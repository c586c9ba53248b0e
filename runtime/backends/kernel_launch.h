// What a driver launches: one kernel, or a graph of several.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/backends/native.h"
#include "runtime/core/geometry.h"
#include "runtime/core/tensor_map.h"

namespace kiln {

struct KernelLaunch {
  NativeFunction function;
  Geometry geometry;
  std::span<const std::byte> arguments;
  std::span<const Parameter> parameters;
  /// For sm_90's persistent kernels. The arguments are one parameter, which the maps follow, and
  /// the grid is cut to one block for each multiprocessor.
  bool persistent = false;
  std::span<const TensorMap> maps{};
  /// Whether it may start before the kernel ahead of it ends, since it waits for that one itself.
  /// A driver that has no dependent launch takes no notice.
  bool dependent = false;
};

/// Kernels that run in order, and that one call queues. It is not thread-safe. Its launches run one
/// at a time, even on different streams, and any that are queued outlive it.
class DriverGraph {
 public:
  virtual ~DriverGraph() = default;

  virtual void append(const KernelLaunch& kernel) = 0;
  /// After the last append(), and before anything else.
  virtual void instantiate() = 0;
  /// Gives the kernel in this place other arguments. Launches that are queued keep theirs.
  virtual void update(std::size_t place, const KernelLaunch& kernel) = 0;
  virtual void launch(NativeStream stream) = 0;
};

}  // namespace kiln
