#include <gtest/gtest.h>

#include "runtime/backends/hip/api.h"
#include "runtime/backends/hip/disassembler.h"
#include "runtime/backends/rtc.h"
#include "tests/backends/abi.h"

#if __has_include(<hip/hip_runtime_api.h>) && __has_include(<hip/hiprtc.h>)
#define __HIP_PLATFORM_AMD__           // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__  // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

// Templates share these functions' names, and decltype cannot choose among them.
std::remove_pointer_t<decltype(static_cast<hipError_t (*)(void**, size_t, hipMemPool_t,
                                                          hipStream_t)>(hipMallocFromPoolAsync))>
    allocate_from_pool;
std::remove_pointer_t<decltype(static_cast<hipError_t (*)(void**, size_t, unsigned)>(
    hipHostMalloc))>
    allocate_on_host;
std::remove_pointer_t<decltype(static_cast<hipError_t (*)(void**, size_t)>(hipMalloc))> allocate;
#define hipMalloc allocate
#define hipMallocFromPoolAsync allocate_from_pool
#define hipHostMalloc allocate_on_host

#if HIP_VERSION < 50300000  // Debian's are this old. These are as AMD documents them.
hipError_t hipUserObjectCreate(void**, void*, hipHostFn_t, unsigned, unsigned);
hipError_t hipGraphRetainUserObject(hipGraph_t, void*, unsigned, unsigned);
#endif
#if HIP_VERSION < 50500000
hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned,
                                            unsigned, unsigned, unsigned, hipStream_t, void**);
#endif
#endif

#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#elif __has_include(<amd_comgr.h>)
#include <amd_comgr.h>
#endif

namespace kiln::test {
namespace {

TEST(HipAbi, MatchesAmdsHeaders) {
#ifdef HIP_VERSION
#define KILN_CHECK(name, cuda, symbol, ...) KILN_EXPECT_ABI(Api().name, symbol)
#define KILN_CHECK_OWN(name, symbol, ...) KILN_EXPECT_ABI(hip::DriverApi().name, symbol)
  // clang-format off
  { using Api = GpuApi; KILN_GPU_FUNCTIONS(KILN_CHECK) KILN_OPTIONAL_GPU_FUNCTIONS(KILN_CHECK) }
  { using Api = RtcApi; KILN_RTC_FUNCTIONS(KILN_CHECK) }
  KILN_HIP_FUNCTIONS(KILN_CHECK_OWN)
  KILN_OPTIONAL_HIP_FUNCTIONS(KILN_CHECK_OWN)
  KILN_EXPECT_ABI(GpuApi().take_last_error, hipGetLastError)
  // clang-format on
  EXPECT_EQ(hip::copy_by_address, hipMemcpyDefault);
  EXPECT_EQ(hip::launch_list_end, reinterpret_cast<std::uintptr_t>(HIP_LAUNCH_PARAM_END));
  EXPECT_EQ(launch_buffer_pointer,
            reinterpret_cast<std::uintptr_t>(HIP_LAUNCH_PARAM_BUFFER_POINTER));
  EXPECT_EQ(launch_buffer_size, reinterpret_cast<std::uintptr_t>(HIP_LAUNCH_PARAM_BUFFER_SIZE));
  EXPECT_EQ(sizeof(hip::KernelNode), sizeof(hipKernelNodeParams));
  EXPECT_EQ(offsetof(hip::KernelNode, function), offsetof(hipKernelNodeParams, func));
  EXPECT_EQ(offsetof(hip::KernelNode, grid), offsetof(hipKernelNodeParams, gridDim));
  EXPECT_EQ(offsetof(hip::KernelNode, pointers), offsetof(hipKernelNodeParams, kernelParams));
  EXPECT_EQ(offsetof(hip::KernelNode, shared_bytes), offsetof(hipKernelNodeParams, sharedMemBytes));
  EXPECT_EQ(hip::device_multiprocessors, hipDeviceAttributeMultiprocessorCount);
  EXPECT_EQ(function_max_threads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  EXPECT_EQ(function_static_shared, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  EXPECT_EQ(function_local_bytes, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  EXPECT_EQ(function_registers, HIP_FUNC_ATTRIBUTE_NUM_REGS);
  EXPECT_EQ(pool_release_threshold, hipMemPoolAttrReleaseThreshold);
  EXPECT_EQ(host_memory_mapped, hipHostMallocMapped);
  EXPECT_EQ(stream_non_blocking, hipStreamNonBlocking);
  EXPECT_EQ(per_thread_stream, reinterpret_cast<std::uintptr_t>(hipStreamPerThread));
  EXPECT_EQ(event_without_timing, hipEventDisableTiming);
  EXPECT_EQ(capture_mode_relaxed, hipStreamCaptureModeRelaxed);
  EXPECT_EQ(capture_active, hipStreamCaptureStatusActive);
  EXPECT_EQ(sizeof(PoolProperties), sizeof(hipMemPoolProps));
  EXPECT_EQ(offsetof(PoolProperties, device), offsetof(hipMemPoolProps, location.id));
  EXPECT_EQ(PoolProperties().allocation_type, hipMemAllocationTypePinned);
  EXPECT_EQ(PoolProperties().location_type, hipMemLocationTypeDevice);
#else
  GTEST_SKIP() << "the HIP headers are not installed";
#endif
}

TEST(HipAbi, TheDisassemblerMatchesComgrsHeader) {
#ifdef AMD_COMGR_API
  const hip::DisassemblerApi api;
  KILN_EXPECT_ABI(api.create, amd_comgr_create_disassembly_info)
  KILN_EXPECT_ABI(api.next, amd_comgr_disassemble_instruction)
  KILN_EXPECT_ABI(api.destroy, amd_comgr_destroy_disassembly_info)
#else
  GTEST_SKIP() << "comgr's header is not installed";
#endif
}

TEST(HipAbi, NewerPartsMatchAmdsHeaders) {
#if HIP_VERSION_MAJOR >= 6
  EXPECT_EQ(user_object_unsynchronized, hipUserObjectNoDestructorSync);
  EXPECT_EQ(user_object_moved, hipGraphUserObjectMove);
  EXPECT_EQ(sizeof(hip::DeviceProperties), sizeof(hipDeviceProp_tR0600));
  EXPECT_EQ(offsetof(hip::DeviceProperties, architecture),
            offsetof(hipDeviceProp_tR0600, gcnArchName));
#else
  GTEST_SKIP() << "it needs the headers of ROCm 6 or later";
#endif
}

}  // namespace
}  // namespace kiln::test
