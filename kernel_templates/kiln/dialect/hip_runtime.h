// <hip/hip_runtime.h>: HIP's spellings, where they differ from CUDA's.
#pragma once

#include <kiln/dialect/std/limits.h>
#include <kiln/dialect/std/math.h>
#include <kiln/dialect/std/new.h>
#include <kiln/dialect/std/stdint.h>
#include <kiln/dialect/std/stdlib.h>

using uchar = unsigned char;

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z

#if !defined(__HIPCC_RTC__)

#define HIP_DYNAMIC_SHARED(Type_, name_) extern __shared__ Type_ name_[];

template <class T_, class Operand_>
KILN_DEVICE T_ unsafeAtomicAdd(T_* address_, Operand_ operand_) {
  return atomicAdd(address_, static_cast<T_>(operand_));
}

#endif

#if defined(KILN_NVRTC)

// With no mask, the lanes that are running take part.
#define KILN_SHUFFLE(name_)                                     \
  template <class T_>                                           \
  KILN_DEVICE T_ name_(T_ x_, int argument_, int width_ = 32) { \
    return name_##_sync(__activemask(), x_, argument_, width_); \
  }
KILN_SHUFFLE(__shfl)
KILN_SHUFFLE(__shfl_up)
KILN_SHUFFLE(__shfl_down)
KILN_SHUFFLE(__shfl_xor)
#undef KILN_SHUFFLE

// NVRTC declares these three, but cannot assemble them for any GPU since Volta.
#define __ballot(aye_) static_cast<unsigned long long>(__ballot_sync(__activemask(), aye_))
#define __any(aye_) __any_sync(__activemask(), aye_)
#define __all(aye_) __all_sync(__activemask(), aye_)

KILN_BUILTIN unsigned __lane_id() {
  return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

#endif
