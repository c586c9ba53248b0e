// The platform under NVRTC.
#pragma once

#include <kiln/platform/bits.h>

namespace kiln {

constexpr int wave_size = 32;

namespace native {

KILN_DEVICE f32 widen_float16(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

KILN_DEVICE u16 round_to_float16(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

/// Whether one access can move a pack that is aligned only as its elements are.
constexpr bool has_unaligned_access = false;
/// Whether start_copy_to_shared() returns before its data arrives.
constexpr bool copies_bypass_registers = __CUDA_ARCH__ >= 800;
/// Whether a short conditional needs no branch, and so holds up no later load.
constexpr bool has_predication = true;

using portable::GlobalAddress;
using portable::load_whole;
using portable::scheduling_barrier;
using portable::to_generic;

#if __CUDA_ARCH__ >= 800
KILN_DEVICE u16 round_to_bfloat16(f32 value) {
  u16 bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

/// NaN if either operand is NaN.
KILN_DEVICE f32 maximum(f32 a, f32 b) {
  f32 result;
  asm("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b));
  return result;
}

/// Copies 16 aligned bytes without passing through registers, so any number can be in flight.
KILN_DEVICE void start_copy_to_shared(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                   static_cast<u32>(__cvta_generic_to_shared(to))),
               "l"(__cvta_generic_to_global(from))
               : "memory");
}
KILN_DEVICE void finish_copies_to_shared() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
using portable::finish_copies_to_shared;
using portable::maximum;
using portable::round_to_bfloat16;
using portable::start_copy_to_shared;
#endif

/// Within 1 ulp where the argument and the result are normal.
KILN_DEVICE f32 approximate_reciprocal(f32 x) {
  f32 result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// Within 2 ulp where the result is normal, and 0 below that.
KILN_DEVICE f32 approximate_exp2(f32 x) {
  f32 result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// PTX promises a relative error of 2^-11.
KILN_DEVICE f32 approximate_tanh(f32 x) {
#if __CUDA_ARCH__ >= 750
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return tanhf(x);
#endif
}

KILN_DEVICE u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
KILN_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

/// Written as a 64-bit product, it would take an extra addition for a constant of 2^31 or more.
KILN_DEVICE u64 multiply_wide(u32 a, u32 b) { return u64{__umulhi(a, b)} << 32 | a * b; }

KILN_DEVICE void copy_bytes(void* to, const void* from, u64 count) { memcpy(to, from, count); }

/// A store that several threads may make at once, for another block or the host to read.
KILN_DEVICE void report(i64* address, i64 value) { *static_cast<volatile i64*>(address) = value; }
KILN_DEVICE i64 observe(const i64* address) { return *static_cast<const volatile i64*>(address); }

KILN_DEVICE u32 shuffle(u32 word, int lane) { return __shfl_sync(0xffffffff, word, lane); }

KILN_DEVICE void sync_warp() { __syncwarp(); }

KILN_DEVICE u32 match_byte(u32 byte) {
  return portable::match_byte<u32>(byte, [](bool set) { return __ballot_sync(0xffffffff, set); });
}

KILN_DEVICE int count_bits(u64 bits) { return __popcll(bits); }

KILN_DEVICE void* dynamic_shared() {
  extern __shared__ __align__(16) u8 kiln_dynamic_shared[];
  return kiln_dynamic_shared;
}

}  // namespace native
}  // namespace kiln
