// <cuda_bf16.h>. NVIDIA's brings <cuda_fp16.h> with it, and kernels rely on that.
#pragma once

#include <kiln/dialect/fp16.h>

#define __CUDA_BF16_TYPES_EXIST__  // NOLINT(bugprone-reserved-identifier): as in CUDA.
#define KILN_FORMAT BFloat16_
#define KILN_HALF __nv_bfloat16
#define KILN_PAIR __nv_bfloat162
#define KILN_RAW __nv_bfloat16_raw
#define KILN_RAW_PAIR __nv_bfloat162_raw
#define KILN_NAME(before_, after_) before_##bfloat16##after_
#define KILN_PTX_TYPE "bf16"
#define KILN_FIRST_ATOMIC_ARCH 900
#include <kiln/dialect/half/all.h>

KILN_BUILTIN __nv_bfloat162 __bfloat162bfloat162(__nv_bfloat16 x_) { return {x_, x_}; }

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
