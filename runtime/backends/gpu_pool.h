// A GPU's memory, allocated and freed in the order of streams.
#pragma once

#include <memory>

#include "runtime/backends/driver.h"
#include "runtime/backends/gpu_api.h"

namespace kiln {

/// Thread-safe. The device must be current for each call, and for the pool's end. Those that can
/// fail give the vendor's status.
class GpuPool {
 public:
  virtual ~GpuPool() = default;

  /// On a stream that is being captured, the memory is the graph's.
  virtual int take(void** address, std::size_t bytes, NativeStream stream) = 0;
  virtual void give_back(void* address, NativeStream stream) noexcept = 0;
  /// The most freed memory that it keeps.
  virtual int set_size(std::uint64_t bytes) = 0;
  /// Gives the system all the freed memory.
  virtual int trim() = 0;
};

/// The vendor's own kind if the device has it, which some virtual GPUs do not.
std::unique_ptr<GpuPool> make_pool(const GpuApi& api, Driver& driver, int ordinal);

}  // namespace kiln
