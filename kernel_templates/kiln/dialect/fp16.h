// <cuda_fp16.h>.
#pragma once

#include <kiln/dialect/half/common.h>

#if defined(__HIPCC_RTC__)
#include <kiln/dialect/half/past_hiprtc.h>
#endif

#define __CUDA_FP16_TYPES_EXIST__  // NOLINT(bugprone-reserved-identifier): as in CUDA.
#define KILN_FORMAT Float16_
#define KILN_HALF __half
#define KILN_PAIR __half2
#define KILN_RAW __half_raw
#define KILN_RAW_PAIR __half2_raw
#define KILN_NAME(before_, after_) before_##half##after_
#define KILN_PTX_TYPE "f16"
#define KILN_FIRST_ATOMIC_ARCH 700
#include <kiln/dialect/half/all.h>

KILN_BUILTIN __half2 __half2half2(__half x_) { return {x_, x_}; }

#if defined(__HIPCC_RTC__)
#define half kiln_plain_half
#define half2 kiln_plain_half2
#endif
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
