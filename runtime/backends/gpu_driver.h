// What the CUDA and HIP drivers share: nearly the same calls under different names.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "runtime/backends/driver.h"

namespace kiln {

using NativePool = struct OpaquePool*;

/// CUmemPoolProps and hipMemPoolProps.
struct PoolProperties {
  int allocation_type = 1;  // Pinned.
  int handle_types = 0;
  int location_type = 1;  // A device.
  int device = 0;
  std::array<std::uint64_t, 9> unused{};
};

constexpr int pool_release_threshold = 4;
constexpr unsigned stream_non_blocking = 1;
constexpr unsigned host_memory_mapped = 2;

/// X(our name, CUDA's, HIP's, parameter types...). Each returns a status, 0 for success.
#define KILN_GPU_FUNCTIONS(X)                                                                    \
  X(init, cuInit, hipInit, unsigned)                                                             \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, int*)                                     \
  X(device_name, cuDeviceGetName, hipDeviceGetName, char*, int, int)                             \
  X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, std::size_t*, int)                    \
  X(device_synchronize, cuCtxSynchronize, hipDeviceSynchronize, void)                            \
  X(pool_create, cuMemPoolCreate, hipMemPoolCreate, NativePool*, const PoolProperties*)          \
  X(pool_set, cuMemPoolSetAttribute, hipMemPoolSetAttribute, NativePool, int, void*)             \
  X(pool_destroy, cuMemPoolDestroy, hipMemPoolDestroy, NativePool)                               \
  X(allocate, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, void**, std::size_t, NativePool,  \
    NativeStream)                                                                                \
  X(free, cuMemFreeAsync, hipFreeAsync, void*, NativeStream)                                     \
  X(allocate_mapped, cuMemHostAlloc, hipHostMalloc, void**, std::size_t, unsigned)               \
  X(free_mapped, cuMemFreeHost, hipHostFree, void*)                                              \
  X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, NativeStream*, unsigned)            \
  X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, NativeStream)                          \
  X(stream_synchronize, cuStreamSynchronize, hipStreamSynchronize, NativeStream)                 \
  X(stream_is_capturing, cuStreamIsCapturing, hipStreamIsCapturing, NativeStream, int*)          \
  X(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent, NativeStream, NativeEvent, unsigned)     \
  X(event_create, cuEventCreate, hipEventCreateWithFlags, NativeEvent*, unsigned)                \
  X(event_destroy, cuEventDestroy_v2, hipEventDestroy, NativeEvent)                              \
  X(event_record, cuEventRecord, hipEventRecord, NativeEvent, NativeStream)                      \
  X(event_synchronize, cuEventSynchronize, hipEventSynchronize, NativeEvent)                     \
  X(event_elapsed, cuEventElapsedTime, hipEventElapsedTime, float*, NativeEvent, NativeEvent)    \
  X(module_load, cuModuleLoadData, hipModuleLoadData, NativeModule*, const void*)                \
  X(module_unload, cuModuleUnload, hipModuleUnload, NativeModule)                                \
  X(module_function, cuModuleGetFunction, hipModuleGetFunction, NativeFunction*, NativeModule,   \
    const char*)                                                                                 \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, NativeFunction, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, unsigned, NativeStream, void**, void**)

struct GpuApi {
#define KILN_DECLARE(name, cuda, hip, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_GPU_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

/// A vendor's driver fills `api_`, then calls initialise() and start(). Its destructor calls
/// stop().
class GpuDriver : public Driver {
 public:
  void* take_from_pool(std::size_t bytes, NativeStream stream) final;
  void return_to_pool(void* memory, NativeStream stream) noexcept final;
  void copy(void* to, const void* from, std::size_t bytes, NativeStream stream) final;
  NativeStream create_stream() final;
  void destroy(NativeStream stream) noexcept final;
  void synchronize(NativeStream stream) final;
  bool is_capturing(NativeStream stream) final;
  NativeEvent record_event(NativeStream stream) final;
  void destroy(NativeEvent event) noexcept final;
  void synchronize(NativeEvent event) final;
  void wait(NativeStream stream, NativeEvent event) final;
  double milliseconds_between(NativeEvent start, NativeEvent end) final;
  NativeModule load(std::string_view code) final;
  void unload(NativeModule module) noexcept final;
  NativeFunction function(NativeModule module, const std::string& symbol) final;

 protected:
  /// Makes the device current on this thread, and then puts back any other that the program chose.
  class Scope {
   public:
    explicit Scope(GpuDriver& driver) : driver_(driver), previous_(driver.enter()) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (previous_ != 0) driver_.leave(previous_);
    }

   private:
    GpuDriver& driver_;
    std::uintptr_t previous_;
  };

  void initialise(std::string_view vendor, int ordinal);
  void start(std::string_view vendor, int ordinal, std::string_view architecture);
  void stop() noexcept;
  void* allocate_mapped(std::size_t bytes) final;
  /// The arguments come in one of the two forms that the vendors' launches take.
  void launch_with(NativeFunction function, const Geometry& geometry, NativeStream stream,
                   void** pointers, void** list);
  void check(int status, std::string_view doing) const {
    if (status != 0) report(status, doing);
  }

  /// Returns what leave() needs, or 0 if there is nothing to put back.
  virtual std::uintptr_t enter() noexcept = 0;
  virtual void leave(std::uintptr_t previous) noexcept = 0;
  virtual int copy_async(void* to, const void* from, std::size_t bytes, NativeStream stream) = 0;
  virtual const char* status_name(int status) const = 0;

  GpuApi api_;

 private:
  [[noreturn]] void report(int status, std::string_view doing) const;

  NativePool pool_ = nullptr;
};

}  // namespace kiln
