// The parts of NVIDIA's ABI that HIP has no twin of. A test holds them against the real headers.
#pragma once

#include "runtime/backends/gpu_driver.h"
#include "runtime/backends/rtc.h"

namespace kiln::cuda {

using Context = struct OpaqueContext*;

constexpr int device_multiprocessors = 16;
constexpr int device_major = 75;
constexpr int device_minor = 76;
constexpr int function_max_dynamic_shared = 8;
constexpr std::uintptr_t launch_list_end = 0;
constexpr int launch_cooperative = 2;
constexpr int launch_cluster = 4;
constexpr int launch_dependent = 6;
/// Those of 16 and 32 bits follow.
constexpr int map_of_8_bits = 0;
constexpr int map_of_tf32 = 11;
/// Those of 64 and 128 bytes follow.
constexpr int map_swizzle_32 = 1;
constexpr int map_promotion_256 = 3;

/// CUtensorMap.
struct alignas(128) EncodedMap {
  std::array<std::uint64_t, 16> opaque;
};

/// CUlaunchAttribute.
struct LaunchAttribute {
  int id = 0;
  alignas(8) std::array<std::uint32_t, 16> value{};
};

/// CUlaunchConfig.
struct LaunchConfig {
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  NativeStream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

/// CUDA_KERNEL_NODE_PARAMS_v2.
struct KernelNode {
  NativeFunction function;
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  void** pointers;
  void** list = nullptr;
  void* kernel = nullptr;
  Context context = nullptr;
};

/// CUgraphEdgeData, for an edge whose second kernel may start once the first allows it.
struct ProgrammaticEdge {
  std::uint8_t from_port = 1;
  std::uint8_t to_port = 0;
  std::uint8_t type = 1;
  std::array<std::uint8_t, 5> unused{};
};

/// X(our name, NVIDIA's, parameter types...). Each returns a status, 0 for success.
#define KILN_CUDA_FUNCTIONS(X)                                                                   \
  X(error_name, cuGetErrorName, int, const char**)                                               \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                      \
  X(retain_context, cuDevicePrimaryCtxRetain, Context*, int)                                     \
  X(release_context, cuDevicePrimaryCtxRelease_v2, int)                                          \
  X(current_context, cuCtxGetCurrent, Context*)                                                  \
  X(set_context, cuCtxSetCurrent, Context)                                                       \
  X(copy, cuMemcpyAsync, void*, const void*, std::size_t, NativeStream)                          \
  X(encode_map, cuTensorMapEncodeTiled, EncodedMap*, int, std::uint32_t, void*,                  \
    const std::uint64_t*, const std::uint64_t*, const std::uint32_t*, const std::uint32_t*, int, \
    int, int, int)                                                                               \
  X(encode_im2col_map, cuTensorMapEncodeIm2col, EncodedMap*, int, std::uint32_t, void*,          \
    const std::uint64_t*, const std::uint64_t*, const int*, const int*, std::uint32_t,           \
    std::uint32_t, const std::uint32_t*, int, int, int, int)                                     \
  X(set_function_attribute, cuFuncSetAttribute, NativeFunction, int, int)

/// Those that a driver may lack.
#define KILN_OPTIONAL_CUDA_FUNCTIONS(X)                                                       \
  X(launch_configured, cuLaunchKernelEx, const LaunchConfig*, NativeFunction, void**, void**) \
  X(set_node_attribute, cuGraphKernelNodeSetAttribute, NativeNode, int, const void*)          \
  X(add_edges, cuGraphAddDependencies_v2, NativeGraph, const NativeNode*, const NativeNode*,  \
    const ProgrammaticEdge*, std::size_t)

#define KILN_NVRTC_FUNCTIONS(X)                             \
  X(version, nvrtcVersion, int*, int*)                      \
  X(target_count, nvrtcGetNumSupportedArchs, int*)          \
  X(targets, nvrtcGetSupportedArchs, int*)                  \
  X(ptx_size, nvrtcGetPTXSize, NativeProgram, std::size_t*) \
  X(ptx, nvrtcGetPTX, NativeProgram, char*)

#define KILN_DECLARE(name, symbol, ...) \
  int (*name)(__VA_ARGS__) = nullptr;  // NOLINT(bugprone-macro-parentheses)
struct DriverApi {
  KILN_CUDA_FUNCTIONS(KILN_DECLARE)
  KILN_OPTIONAL_CUDA_FUNCTIONS(KILN_DECLARE)
};
struct CompilerApi {
  KILN_NVRTC_FUNCTIONS(KILN_DECLARE)
};
#undef KILN_DECLARE

}  // namespace kiln::cuda
