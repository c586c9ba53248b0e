#include <gtest/gtest.h>

#include "runtime/backends/cuda/api.h"
#include "tests/backends/abi.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>

// Every driver since 11.3 has it, but CUDA 13's header shows only its successor.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, size_t*);
#endif

namespace kiln::test {
namespace {

TEST(CudaAbi, MatchesNvidiasHeaders) {
#ifdef CUDA_VERSION
#define KILN_CHECK(name, symbol, ...) KILN_EXPECT_ABI(Api().name, symbol)
  // clang-format off
  { using Api = GpuApi; KILN_GPU_FUNCTIONS(KILN_CHECK) KILN_OPTIONAL_GPU_FUNCTIONS(KILN_CHECK) }
  { using Api = RtcApi; KILN_RTC_FUNCTIONS(KILN_CHECK) }
  { using Api = cuda::DriverApi; KILN_CUDA_FUNCTIONS(KILN_CHECK) }
  { using Api = cuda::DriverApi; KILN_OPTIONAL_CUDA_FUNCTIONS(KILN_CHECK) }
  { using Api = cuda::CompilerApi; KILN_NVRTC_FUNCTIONS(KILN_CHECK) }
  // clang-format on
#undef KILN_CHECK
  EXPECT_EQ(cuda::device_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(cuda::map_of_8_bits, CU_TENSOR_MAP_DATA_TYPE_UINT8);
  EXPECT_EQ(cuda::map_of_8_bits + 1, CU_TENSOR_MAP_DATA_TYPE_UINT16);
  EXPECT_EQ(cuda::map_of_8_bits + 2, CU_TENSOR_MAP_DATA_TYPE_UINT32);
  EXPECT_EQ(cuda::map_of_tf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32);
  EXPECT_EQ(cuda::map_swizzle_32, CU_TENSOR_MAP_SWIZZLE_32B);
  EXPECT_EQ(cuda::map_swizzle_32 + 1, CU_TENSOR_MAP_SWIZZLE_64B);
  EXPECT_EQ(cuda::map_swizzle_32 + 2, CU_TENSOR_MAP_SWIZZLE_128B);
  EXPECT_EQ(cuda::map_promotion_256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  EXPECT_EQ(sizeof(cuda::EncodedMap), sizeof(CUtensorMap));
  EXPECT_GE(alignof(cuda::EncodedMap), alignof(CUtensorMap));
  EXPECT_EQ(cuda::device_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(cuda::device_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(function_static_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(cuda::function_max_dynamic_shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(function_max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_EQ(function_local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  EXPECT_EQ(function_registers, CU_FUNC_ATTRIBUTE_NUM_REGS);
  EXPECT_EQ(launch_buffer_pointer,
            reinterpret_cast<std::uintptr_t>(CU_LAUNCH_PARAM_BUFFER_POINTER));
  EXPECT_EQ(launch_buffer_size, reinterpret_cast<std::uintptr_t>(CU_LAUNCH_PARAM_BUFFER_SIZE));
  EXPECT_EQ(cuda::launch_list_end, reinterpret_cast<std::uintptr_t>(CU_LAUNCH_PARAM_END));
  EXPECT_EQ(cuda::launch_cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  EXPECT_EQ(cuda::launch_cluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
  EXPECT_EQ(cuda::launch_dependent, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
  EXPECT_EQ(sizeof(cuda::KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  EXPECT_EQ(offsetof(cuda::KernelNode, block), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX));
  EXPECT_EQ(offsetof(cuda::KernelNode, pointers),
            offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams));
  EXPECT_EQ(sizeof(cuda::ProgrammaticEdge), sizeof(CUgraphEdgeData));
  const auto edge = std::bit_cast<CUgraphEdgeData>(cuda::ProgrammaticEdge());
  EXPECT_EQ(edge.from_port, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC);
  EXPECT_EQ(edge.type, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC);
  EXPECT_EQ(sizeof(cuda::LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(cuda::LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(sizeof(cuda::LaunchConfig), sizeof(CUlaunchConfig));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
  EXPECT_EQ(offsetof(cuda::LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
  EXPECT_EQ(pool_release_threshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_EQ(host_memory_mapped, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(stream_non_blocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(legacy_stream, reinterpret_cast<std::uintptr_t>(CU_STREAM_LEGACY));
  EXPECT_EQ(per_thread_stream, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
  EXPECT_EQ(event_without_timing, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(capture_active, CU_STREAM_CAPTURE_STATUS_ACTIVE);
  EXPECT_EQ(user_object_unsynchronized, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  EXPECT_EQ(user_object_moved, CU_GRAPH_USER_OBJECT_MOVE);
  EXPECT_EQ(sizeof(PoolProperties), sizeof(CUmemPoolProps));
  EXPECT_EQ(offsetof(PoolProperties, device), offsetof(CUmemPoolProps, location.id));
  EXPECT_EQ(PoolProperties().allocation_type, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(PoolProperties().location_type, CU_MEM_LOCATION_TYPE_DEVICE);
#else
  GTEST_SKIP() << "the CUDA headers are not installed";
#endif
}

}  // namespace
}  // namespace kiln::test
