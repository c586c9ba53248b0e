// Memory, streams, loading and launching on one device. A driver needs no compiler.
#pragma once

#include <kiln/runtime.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "runtime/backends/faults.h"
#include "runtime/core/geometry.h"
#include "runtime/core/log.h"
#include "runtime/core/target.h"
#include "runtime/core/tensor_map.h"

namespace kiln {

// The driver's own handles. A null stream is the default one.
using NativeStream = struct OpaqueStream*;
using NativeEvent = struct OpaqueEvent*;
using NativeModule = struct OpaqueModule*;
using NativeFunction = struct OpaqueFunction*;

/// Every call may come from any thread. Those that release something never throw.
class Driver {
 public:
  virtual ~Driver() = default;

  const DeviceInfo& info() const { return info_; }
  const Target& target() const { return target_; }
  int ordinal() const { return ordinal_; }
  /// Two drivers of one device can use each other's memory and streams.
  bool same_device(const Driver& other) const {
    return target_.backend == other.target_.backend && ordinal_ == other.ordinal_;
  }

  FaultTable& faults() { return faults_; }
  /// Must come before any use of FaultTable::claim().
  void expect_faults();

  /// Must come before any allocation.
  void use_allocator(Allocator allocator);
  bool has_allocator() const { return allocator_.has_value(); }
  /// From the program's allocator, or else the driver's pool.
  void* allocate(std::size_t bytes, NativeStream stream);
  void free(void* memory, NativeStream stream) noexcept;
  /// In any direction. Host memory is not free for other use until the stream is synchronized.
  virtual void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) = 0;

  virtual NativeStream create_stream() = 0;
  virtual void destroy(NativeStream stream) noexcept = 0;
  virtual void synchronize(NativeStream stream) = 0;
  /// Whether the stream's work is going into a graph.
  virtual bool is_capturing(NativeStream stream) = 0;

  virtual NativeEvent record_event(NativeStream stream) = 0;
  virtual void destroy(NativeEvent event) noexcept = 0;
  virtual void synchronize(NativeEvent event) = 0;
  virtual void wait(NativeStream stream, NativeEvent event) = 0;
  virtual double milliseconds_between(NativeEvent start, NativeEvent end) = 0;

  virtual NativeModule load(std::string_view code) = 0;
  /// Waits for any of the module's kernels that are still in flight.
  virtual void unload(NativeModule module) noexcept = 0;
  virtual NativeFunction function(NativeModule module, const std::string& symbol) = 0;
  /// Lets the function have all of the target's shared memory, where that needs asking for.
  virtual void allow_shared_memory(NativeFunction /*function*/) {}
  virtual void launch(NativeFunction function, const Geometry& geometry,
                      std::span<const std::byte> arguments, std::span<const Parameter> parameters,
                      NativeStream stream) = 0;
  /// For sm_90's resident kernels. The maps follow the arguments, and the grid is cut to
  /// one block for each multiprocessor.
  virtual void launch_resident(NativeFunction function, Geometry geometry,
                               std::span<const std::byte> arguments,
                               std::span<const TensorMap> maps, NativeStream stream);

 protected:
  virtual void* take_from_pool(std::size_t bytes, NativeStream stream) = 0;
  virtual void return_to_pool(void* memory, NativeStream stream) noexcept = 0;
  /// Host memory that kernels can write at the same address. The driver frees it at its end.
  virtual void* allocate_mapped(std::size_t bytes) = 0;
  void describe(std::string id, int ordinal, std::string name, Target target,
                std::uint64_t memory_bytes);

 private:
  DeviceInfo info_;
  Target target_;
  int ordinal_ = 0;
  std::optional<Allocator> allocator_;
  FaultTable faults_;
  std::once_flag faults_allocated_;
};

/// Opens a device by the name that Options::device takes.
std::unique_ptr<Driver> open_driver(std::string_view device, const Log& log);

}  // namespace kiln
