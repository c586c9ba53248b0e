// The platform under hipRTC.
#pragma once

#include <kiln/platform/bits.h>

namespace kiln {

// ROCm 7 has no constant warpSize, so this goes by the architecture's family.
#if defined(__GFX8__) || defined(__GFX9__) || defined(KILN_WAVE_OF_64)
constexpr int wave_size = 64;
#else
constexpr int wave_size = 32;
#endif

namespace native {

KILN_DEVICE f32 widen_float16(u16 bits) { return bit_cast<_Float16>(bits); }

/// LLVM would fold a product into this as `v_fma_mixlo_f16 a, b, 0`, which turns -0 into +0. The
/// empty statement hides where the value came from.
KILN_DEVICE u16 round_to_float16(f32 value) {
  if (!__builtin_constant_p(value)) asm("" : "+v"(value));
  return bit_cast<u16>(static_cast<_Float16>(value));
}

using portable::finish_copies_to_shared;
using portable::maximum;
using portable::round_to_bfloat16;
using portable::start_copy_to_shared;

constexpr bool has_unaligned_access = true;
constexpr bool copies_bypass_registers = false;
constexpr bool has_predication = false;

/// Where Clang cannot infer the address space, it uses flat accesses, which wait on two counters.
using GlobalAddress = __attribute__((address_space(1))) void*;
KILN_DEVICE void* to_generic(GlobalAddress address) { return (void*)address; }

/// It loads vectors. Clang would take a struct apart by how its members are used, and then load
/// some words twice, or wait for a load only to unpack it.
template <class Whole, int Alignment = alignof(Whole), class T>
KILN_DEVICE Whole load_whole(const T* address) {
  constexpr int lowest_bit = sizeof(Whole) & -sizeof(Whole);
  constexpr int bytes = lowest_bit < 16 ? lowest_bit : 16;
  // Packed arithmetic takes 16-bit elements in pairs. There is none for bytes.
  using Element = Unsigned<(bytes < 4 ? 1 : sizeof(T) == 2 ? 2 : 4)>;
  struct __attribute__((packed, aligned(Alignment))) Part {
    Element __attribute__((vector_size(bytes))) vector;
  };
  Part parts[sizeof(Whole) / bytes];
  KILN_UNROLL
  for (u32 i = 0; i < sizeof(Whole) / bytes; ++i)
    parts[i].vector = reinterpret_cast<const Part*>(address)[i].vector;
  return __builtin_bit_cast(Whole, parts);
}

KILN_DEVICE void scheduling_barrier() { __builtin_amdgcn_sched_barrier(0); }

KILN_DEVICE f32 approximate_reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }

/// The bare v_exp_f32, which is within 1 ulp and flushes a subnormal result to 0.
KILN_DEVICE f32 approximate_exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }

KILN_DEVICE f32 approximate_tanh(f32 x) { return tanhf(x); }

KILN_DEVICE u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
KILN_DEVICE u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }
KILN_DEVICE u64 multiply_wide(u32 a, u32 b) { return u64{a} * b; }

KILN_DEVICE void copy_bytes(void* to, const void* from, u64 count) {
  __builtin_memcpy(to, from, count);
}

/// A store that several threads may make at once, for another block or the host to read.
KILN_DEVICE void report(i64* address, i64 value) {
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
}
KILN_DEVICE i64 observe(const i64* address) { return __atomic_load_n(address, __ATOMIC_RELAXED); }

KILN_DEVICE u32 shuffle(u32 word, int lane) { return __shfl(word, lane, wave_size); }

KILN_DEVICE u64 match_byte(u32 byte) {
  return portable::match_byte<u64>(byte, [](bool set) { return __ballot(set); }) &
         ~u64{0} >> (64 - wave_size);
}

KILN_DEVICE int count_bits(u64 bits) { return __builtin_popcountll(bits); }

KILN_DEVICE void* dynamic_shared() {
  extern __shared__ __attribute__((aligned(16))) u8 kiln_dynamic_shared[];
  return kiln_dynamic_shared;
}

}  // namespace native
}  // namespace kiln
