// The platform under the system's C++ compiler.
#pragma once

#include <kiln/platform/bits.h>
#include <kiln/platform/host_dialect.h>

namespace kiln {

constexpr int wave_size = KILN_HOST_WAVE_SIZE;

namespace native {

inline f32 widen_float16(u16 bits) {
  const u32 sign = (bits & 0x8000U) << 16;
  const u32 shifted = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00) == 0x7c00) return bit_cast<f32>(sign | 0x7f800000 | shifted);
  // The product moves the exponent's bias from 15 to 127, and normalises subnormals.
  return bit_cast<f32>(sign | bit_cast<u32>(bit_cast<f32>(shifted) * 0x1p112F));
}

inline u16 round_to_float16(f32 value) {
  if (value != value) return 0x7fff;
  const u32 sign = (bit_cast<u32>(value) >> 16) & 0x8000;
  const f32 size = __builtin_fabsf(value);
  if (size >= 65520.0F) return static_cast<u16>(sign | 0x7c00);
  // Next to 0.5, floats are 2^-24 apart, as subnormal halves are: the sum does the rounding.
  if (size < 0x1p-14F) return static_cast<u16>(sign | (bit_cast<u32>(size + 0.5F) & 0x7ff));
  const u32 rebiased = bit_cast<u32>(size) - (112U << 23);
  return static_cast<u16>(sign | ((rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13));
}

// As on NVIDIA, so that tests on a CPU take the paths that have the most code.
constexpr bool has_unaligned_access = false;
constexpr bool copies_bypass_registers = true;
constexpr bool has_predication = true;

using portable::finish_copies_to_shared;
using portable::GlobalAddress;
using portable::load_whole;
using portable::maximum;
using portable::round_to_bfloat16;
using portable::scheduling_barrier;
using portable::start_copy_to_shared;
using portable::to_generic;

inline f32 approximate_reciprocal(f32 x) { return 1.0F / x; }

inline f32 approximate_exp2(f32 x) { return exp2f(x); }

inline f32 approximate_tanh(f32 x) { return tanhf(x); }

inline u64 multiply_wide(u32 a, u32 b) { return u64{a} * b; }
inline u32 multiply_high(u32 a, u32 b) { return static_cast<u32>(u64{a} * b >> 32); }
inline u64 multiply_high(u64 a, u64 b) { return static_cast<u64>(__uint128_t{a} * b >> 64); }

inline void copy_bytes(void* to, const void* from, u64 count) { __builtin_memcpy(to, from, count); }

inline void report(i64* address, i64 value) { __atomic_store_n(address, value, __ATOMIC_RELAXED); }
inline i64 observe(const i64* address) { return __atomic_load_n(address, __ATOMIC_RELAXED); }

inline u32 shuffle(u32 word, int lane) {
  const host_abi::Exchange* met = host::block->exchange(host::block, ~u64{0}, 0, word);
  lane &= wave_size - 1;
  return (met->present >> lane & 1) != 0 ? static_cast<u32>(met->words[lane]) : word;
}
inline void sync_warp() { shuffle(0, 0); }

/// For a block of one dimension. The shuffles only keep the wave's lanes in step.
inline u64 match_byte(u32 byte) {
  static thread_local u8 bytes[1024];
  bytes[threadIdx.x] = static_cast<u8>(byte);
  shuffle(0, 0);
  const u8* wave = bytes + threadIdx.x / wave_size * wave_size;
  u64 peers = 0;
  for (int lane = 0; lane < wave_size; ++lane) peers |= u64{wave[lane] == byte} << lane;
  shuffle(0, 0);
  return peers;
}

inline int count_bits(u64 bits) { return __builtin_popcountll(bits); }

#if defined(KILN_HOST_SHARED_BYTES)
/// The compiler back end links each `extern __shared__` array to this one, and the function that
/// g++ expects to initialise it to one that does nothing.
extern "C" {
void kiln_do_nothing() {}
__shared__ u8 kiln_dynamic_shared[KILN_HOST_SHARED_BYTES];
}
inline void* dynamic_shared() { return kiln_dynamic_shared; }
#else
inline void* dynamic_shared() { return host::block->dynamic_shared; }
#endif

}  // namespace native
}  // namespace kiln
