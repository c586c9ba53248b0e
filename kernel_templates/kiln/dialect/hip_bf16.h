// <hip/hip_bf16.h> and <hip/hip_bfloat16.h>. They read <cuda_bf16.h> first, Kiln's or NVIDIA's.
#pragma once

#include <kiln/dialect/hip_runtime.h>

using __hip_bfloat16 = __nv_bfloat16;
using __hip_bfloat162 = __nv_bfloat162;
using __hip_bfloat16_raw = __nv_bfloat16_raw;
using __hip_bfloat162_raw = __nv_bfloat162_raw;

#if !defined(__HIPCC_RTC__)

/// HIP's older type, which hipRTC has built in.
struct hip_bfloat16 {
  unsigned short data;

  hip_bfloat16() = default;
  explicit KILN_DEVICE hip_bfloat16(float x_) : data(__bfloat16_as_ushort(__float2bfloat16(x_))) {}
  KILN_DEVICE hip_bfloat16& operator=(float x_) { return *this = hip_bfloat16(x_); }
  KILN_DEVICE operator float() const { return __bfloat162float(__ushort_as_bfloat16(data)); }
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KILN_OPERATOR(sign_)                                                       \
  KILN_DEVICE hip_bfloat16 operator sign_(hip_bfloat16 a_, hip_bfloat16 b_) {      \
    return hip_bfloat16(static_cast<float>(a_) sign_ static_cast<float>(b_));      \
  }                                                                                \
  KILN_DEVICE hip_bfloat16& operator sign_##=(hip_bfloat16& a_, hip_bfloat16 b_) { \
    return a_ = a_ sign_ b_;                                                       \
  }
KILN_OPERATOR(+)
KILN_OPERATOR(-)
KILN_OPERATOR(*)
KILN_OPERATOR(/)
#undef KILN_OPERATOR
// NOLINTEND(bugprone-macro-parentheses)

KILN_DEVICE hip_bfloat16 operator-(hip_bfloat16 a_) {
  return hip_bfloat16(-static_cast<float>(a_));
}

#endif
