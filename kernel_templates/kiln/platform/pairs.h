// Two 16-bit floats in a word, and the bit operations that make them from narrower numbers.
#pragma once

#include <kiln/pack.h>

namespace kiln::native {

#if !defined(KILN_HOST_WAVE_SIZE) && __CUDA_ARCH__ >= 800

/// Two floats as 16-bit ones, in one instruction.
template <class T>
KILN_DEVICE u32 round_pair(f32 first, f32 second) {
  u32 word;
  if constexpr (is_same<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  }
  return word;
}

/// `a * b + c` in each half, rounded once.
template <class T>
KILN_DEVICE u32 multiply_add_pair(u32 a, u32 b, u32 c) {
  u32 word;
  if constexpr (is_same<T, f16>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(word) : "r"(a), "r"(b), "r"(c));
  } else {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(word) : "r"(a), "r"(b), "r"(c));
  }
  return word;
}

/// A byte of each word, as the two halves. The 0s are the sign of the first one's neighbour, which
/// must be below 128.
KILN_DEVICE u32 pair_bytes(u32 first, int first_byte, u32 second, int second_byte) {
  const u32 selector = first_byte + (4 + second_byte) * 0x100 + (first_byte ^ 9) * 0x1010;
  asm("prmt.b32 %0, %0, %1, %2;" : "+r"(first) : "r"(second), "r"(selector));
  return first;
}

/// `word & mask ^ flip`. Written so, two constants would take two instructions.
KILN_DEVICE u32 mask_and_flip(u32 word, u32 mask, u32 flip) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(flip));
  return word;
}

#else

template <class T>
KILN_DEVICE u32 round_pair(f32 first, f32 second) {
  return T(first).bits | u32{T(second).bits} << 16;
}

/// By way of float32.
template <class T>
KILN_DEVICE u32 multiply_add_pair(u32 a, u32 b, u32 c) {
  const auto half = [&](int i) KILN_INLINE {
    const auto of = [&](u32 word) -> f32 { return bit_cast<Pack<T, 2>>(word).values[i]; };
    return math::fma(of(a), of(b), of(c));
  };
  return round_pair<T>(half(0), half(1));
}

KILN_DEVICE u32 pair_bytes(u32 first, int first_byte, u32 second, int second_byte) {
  return (first >> 8 * first_byte & 0xff) | (second >> 8 * second_byte & 0xff) << 16;
}

KILN_DEVICE u32 mask_and_flip(u32 word, u32 mask, u32 flip) { return (word & mask) ^ flip; }

#endif

/// Both halves of one pair take one conversion.
KILN_DEVICE f32 widen_e4m3_of_pair(u16 pair, int half) {
#if !defined(KILN_HOST_WAVE_SIZE) && __CUDA_ARCH__ >= 890
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return bit_cast<Pack<f16, 2>>(halves).values[half];
#else
  return bit_cast<Pack<e4m3, 2>>(pair).values[half];
#endif
}

}  // namespace kiln::native
