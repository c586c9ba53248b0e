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
#include "runtime/backends/kernel_launch.h"
#include "runtime/backends/memory.h"
#include "runtime/backends/native.h"
#include "runtime/backends/variables.h"
#include "runtime/core/geometry.h"
#include "runtime/core/log.h"
#include "runtime/targets/target.h"

namespace kiln {

enum class Capture {
  none,
  active,   ///< The stream's work is going into a graph.
  blocked,  ///< It can take no work, as the default stream cannot while a blocking one is captured.
};

/// Every call may come from any thread. Those that release something never throw. Only
/// synchronize_device() disturbs the capture of a stream that the call does not name.
class Driver {
 public:
  virtual ~Driver() = default;

  const DeviceInfo& info() const { return info_; }
  const Target& target() const { return target_; }
  int ordinal() const { return ordinal_; }
  /// The release of CUDA or HIP that it implements, as in `13.0`. Empty if it has none to tell.
  virtual std::string version() const { return {}; }
  /// The card's own count, where the target has a typical one. 0 for the host.
  virtual int multiprocessors() const { return 0; }
  /// Two drivers of one device can use each other's memory and streams.
  bool same_device(const Driver& other) const {
    return target_.backend == other.target_.backend && ordinal_ == other.ordinal_;
  }

  FaultTable& faults() { return faults_; }
  /// Must come before any use of FaultTable::claim().
  void expect_faults();

  Memory& memory() { return memory_; }
  /// In any direction. Host memory is not free for other use until the stream is synchronized.
  virtual void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) = 0;

  virtual NativeStream create_stream() = 0;
  virtual void destroy(NativeStream stream) noexcept = 0;
  virtual void synchronize(NativeStream stream) = 0;
  virtual void synchronize_device() {}

  virtual Capture capture_state(NativeStream /*stream*/) noexcept { return Capture::none; }
  bool is_capturing(NativeStream stream) noexcept {
    // The default stream cannot be captured.
    return stream != nullptr && capture_state(stream) == Capture::active;
  }
  /// The graph that the stream is recording holds `token` until it is destroyed and has finished.
  virtual void keep_in_graph(NativeStream /*stream*/,
                             const std::shared_ptr<void>& /*token*/) noexcept {}

  virtual NativeEvent record_event(NativeStream stream) = 0;
  virtual void destroy(NativeEvent event) noexcept = 0;
  virtual void synchronize(NativeEvent event) = 0;
  virtual void wait(NativeStream stream, NativeEvent event) = 0;
  virtual double milliseconds_between(NativeEvent start, NativeEvent end) = 0;

  virtual NativeModule load(std::string_view code) = 0;
  /// Any of the module's kernels that are in flight still finish.
  virtual void unload(NativeModule module) noexcept = 0;
  virtual NativeFunction function(NativeModule module, const std::string& symbol) = 0;
  virtual void* variable(NativeModule module, const VariableSymbol& variable) = 0;
  virtual Resources resources(NativeFunction function) = 0;
  /// For the geometry's block and shared memory.
  virtual Occupancy occupancy(NativeFunction function, const Geometry& geometry) = 0;
  /// Lets the function have all of the target's shared memory, where that needs asking for.
  virtual void allow_shared_memory(NativeFunction /*function*/) {}
  virtual void launch(const KernelLaunch& kernel, NativeStream stream) = 0;
  /// An empty one, or null if the driver has none.
  virtual std::unique_ptr<DriverGraph> create_graph() { return nullptr; }

 protected:
  friend Memory;
  virtual void* take_from_pool(std::size_t bytes, NativeStream stream) = 0;
  virtual void return_to_pool(void* memory, NativeStream stream) noexcept = 0;
  virtual void set_pool_size(std::uint64_t /*bytes*/) {}
  virtual void empty_pool() {}
  /// Host memory that kernels can write at the same address. The driver frees it at its end.
  virtual void* allocate_mapped(std::size_t bytes) = 0;
  void describe(std::string id, int ordinal, std::string name, Target target,
                std::uint64_t memory_bytes);

 private:
  DeviceInfo info_;
  Target target_;
  int ordinal_ = 0;
  Memory memory_{*this};
  FaultTable faults_;
  std::once_flag faults_allocated_;
};

/// Opens a device by the name that Options::device takes.
std::unique_ptr<Driver> open_driver(std::string_view device, const Log& log);

}  // namespace kiln
