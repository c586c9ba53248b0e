// What the ABIs of CUDA and HIP share: nearly the same calls under different names. Tests hold them
// against the real headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/backends/native.h"

namespace kiln {

using NativePool = struct OpaquePool*;
using NativeGraph = struct OpaqueGraph*;
using NativeNode = struct OpaqueNode*;
using NativeGraphExec = struct OpaqueGraphExec*;
using NativeUserObject = struct OpaqueUserObject*;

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
constexpr unsigned event_without_timing = 2;
constexpr unsigned host_memory_mapped = 2;
constexpr int capture_mode_relaxed = 2;
constexpr int capture_active = 1;
constexpr unsigned user_object_unsynchronized = 1;
constexpr unsigned user_object_moved = 1;
constexpr std::uintptr_t launch_buffer_pointer = 1;
constexpr std::uintptr_t launch_buffer_size = 2;
constexpr int function_max_threads = 0;
constexpr int function_static_shared = 1;
constexpr int function_local_bytes = 3;
constexpr int function_registers = 4;

/// X(our name, CUDA's, HIP's, parameter types...). Each returns a status, 0 for success.
#define KILN_GPU_FUNCTIONS(X)                                                                    \
  X(init, cuInit, hipInit, unsigned)                                                             \
  X(device_count, cuDeviceGetCount, hipGetDeviceCount, int*)                                     \
  X(device_name, cuDeviceGetName, hipDeviceGetName, char*, int, int)                             \
  X(device_memory, cuDeviceTotalMem_v2, hipDeviceTotalMem, std::size_t*, int)                    \
  X(device_synchronize, cuCtxSynchronize, hipDeviceSynchronize, void)                            \
  X(pool_create, cuMemPoolCreate, hipMemPoolCreate, NativePool*, const PoolProperties*)          \
  X(pool_set, cuMemPoolSetAttribute, hipMemPoolSetAttribute, NativePool, int, void*)             \
  X(pool_trim, cuMemPoolTrimTo, hipMemPoolTrimTo, NativePool, std::size_t)                       \
  X(pool_destroy, cuMemPoolDestroy, hipMemPoolDestroy, NativePool)                               \
  X(allocate_async, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, void**, std::size_t,        \
    NativePool, NativeStream)                                                                    \
  X(free_async, cuMemFreeAsync, hipFreeAsync, void*, NativeStream)                               \
  X(allocate, cuMemAlloc_v2, hipMalloc, void**, std::size_t)                                     \
  X(free, cuMemFree_v2, hipFree, void*)                                                          \
  X(allocate_mapped, cuMemHostAlloc, hipHostMalloc, void**, std::size_t, unsigned)               \
  X(free_mapped, cuMemFreeHost, hipHostFree, void*)                                              \
  X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, NativeStream*, unsigned)            \
  X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, NativeStream)                          \
  X(stream_synchronize, cuStreamSynchronize, hipStreamSynchronize, NativeStream)                 \
  X(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent, NativeStream, NativeEvent, unsigned)     \
  X(stream_is_capturing, cuStreamIsCapturing, hipStreamIsCapturing, NativeStream, int*)          \
  X(capture_info, cuStreamGetCaptureInfo_v2, hipStreamGetCaptureInfo_v2, NativeStream, int*,     \
    std::uint64_t*, NativeGraph*, const void**, std::size_t*)                                    \
  X(swap_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,    \
    int*)                                                                                        \
  X(user_object_create, cuUserObjectCreate, hipUserObjectCreate, NativeUserObject*, void*,       \
    void (*)(void*), unsigned, unsigned)                                                         \
  X(graph_retain, cuGraphRetainUserObject, hipGraphRetainUserObject, NativeGraph,                \
    NativeUserObject, unsigned, unsigned)                                                        \
  X(event_create, cuEventCreate, hipEventCreateWithFlags, NativeEvent*, unsigned)                \
  X(event_destroy, cuEventDestroy_v2, hipEventDestroy, NativeEvent)                              \
  X(event_record, cuEventRecord, hipEventRecord, NativeEvent, NativeStream)                      \
  X(event_synchronize, cuEventSynchronize, hipEventSynchronize, NativeEvent)                     \
  X(event_elapsed, cuEventElapsedTime, hipEventElapsedTime, float*, NativeEvent, NativeEvent)    \
  X(module_load, cuModuleLoadData, hipModuleLoadData, NativeModule*, const void*)                \
  X(module_unload, cuModuleUnload, hipModuleUnload, NativeModule)                                \
  X(module_function, cuModuleGetFunction, hipModuleGetFunction, NativeFunction*, NativeModule,   \
    const char*)                                                                                 \
  X(function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, int*, int, NativeFunction)      \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, NativeFunction, unsigned, unsigned, unsigned, \
    unsigned, unsigned, unsigned, unsigned, NativeStream, void**, void**)

/// The same, for driver graphs. A kernel node's parameters are the vendor's own structure.
#define KILN_GRAPH_FUNCTIONS(X)                                                                 \
  X(graph_create, cuGraphCreate, hipGraphCreate, NativeGraph*, unsigned)                        \
  X(graph_destroy, cuGraphDestroy, hipGraphDestroy, NativeGraph)                                \
  X(graph_add_kernel, cuGraphAddKernelNode_v2, hipGraphAddKernelNode, NativeNode*, NativeGraph, \
    const NativeNode*, std::size_t, const void*)                                                \
  X(graph_instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,               \
    NativeGraphExec*, NativeGraph, std::uint64_t)                                               \
  X(exec_set_kernel, cuGraphExecKernelNodeSetParams_v2, hipGraphExecKernelNodeSetParams,        \
    NativeGraphExec, NativeNode, const void*)                                                   \
  X(exec_launch, cuGraphLaunch, hipGraphLaunch, NativeGraphExec, NativeStream)                  \
  X(exec_destroy, cuGraphExecDestroy, hipGraphExecDestroy, NativeGraphExec)

/// Those, and what only reports and users' kernels need. Without one, a driver runs the rest.
#define KILN_OPTIONAL_GPU_FUNCTIONS(X)                                                             \
  KILN_GRAPH_FUNCTIONS(X)                                                                          \
  X(driver_version, cuDriverGetVersion, hipDriverGetVersion, int*)                                 \
  X(module_variable, cuModuleGetGlobal_v2, hipModuleGetGlobal, void**, std::size_t*, NativeModule, \
    const char*)                                                                                   \
  X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor,                                        \
    hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, int*, NativeFunction, int, std::size_t)

struct GpuApi {
#define KILN_DECLARE(name, cuda, hip, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_GPU_FUNCTIONS(KILN_DECLARE)
  KILN_OPTIONAL_GPU_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
  /// hipGetLastError. CUDA's driver keeps no error.
  int (*take_last_error)() = nullptr;

  /// For the status of a call whose failure Kiln deals with. From ROCm 7 on, a thread keeps its
  /// last error until someone takes it, and the program would blame its own next launch.
  int handled(int status) const {
    if (status != 0 && take_last_error != nullptr) take_last_error();
    return status;
  }
};

}  // namespace kiln
