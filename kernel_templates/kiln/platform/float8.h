// The 8-bit floats of the Open Compute Project, which are ml_dtypes' float8_e4m3fn and float8_e5m2.
// They are for storage: arithmetic on them widens to float.
//
// Only NVIDIA's conversions are used, from sm_89 on. Those of gfx942 are for other formats, with
// another bias and no negative zero.
#pragma once

namespace kiln {
namespace portable {

/// To nearest even. What is past the number whose bits are `Largest` becomes that number.
template <int FractionBits, u32 Largest>
KILN_DEVICE u8 round_to_float8(f32 value) {
  constexpr u32 bias = (1U << (6 - FractionBits)) - 1;
  constexpr u32 dropped = 23 - FractionBits;
  constexpr u32 least_normal = (128 - bias) << 23;
  // Next to this number, floats are as far apart as the subnormals: the sum does the rounding.
  constexpr u32 rounder = least_normal + (dropped << 23);
  const u32 size = bit_cast<u32>(value) & 0x7fffffff;
  const u32 subnormal = bit_cast<u32>(bit_cast<f32>(size) + bit_cast<f32>(rounder)) - rounder;
  const u32 rebiased = size - ((127 - bias) << 23);
  const u32 normal = (rebiased + (1U << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
  const u32 rounded = size < least_normal ? subnormal : normal < Largest ? normal : Largest;
  return static_cast<u8>(value != value ? 0x7f : (bit_cast<u32>(value) >> 24 & 0x80) | rounded);
}

}  // namespace portable

namespace native {

#if __CUDA_ARCH__ >= 890

KILN_DEVICE u8 round_to_e4m3(f32 value) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return static_cast<u8>(pair);
}

KILN_DEVICE u8 round_to_e5m2(f32 value) {
  u16 pair;
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(value));
  return static_cast<u8>(pair);
}

KILN_DEVICE f32 widen_e4m3(u8 bits) {
  u32 pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(u16{bits}));
  return widen_float16(static_cast<u16>(pair));
}

#else

KILN_DEVICE u8 round_to_e4m3(f32 value) { return portable::round_to_float8<3, 0x7e>(value); }
KILN_DEVICE u8 round_to_e5m2(f32 value) { return portable::round_to_float8<2, 0x7b>(value); }

/// In a float16's fields, the exponent has a bias of 15 for 7.
KILN_DEVICE f32 widen_e4m3(u8 bits) {
  const u32 size = bits & 0x7fU;
  const u32 fields = size == 0x7f ? 0x7fff : (bits & 0x80U) << 8 | size << 7;
  return widen_float16(static_cast<u16>(fields)) * 256.0F;
}

#endif

}  // namespace native

/// It has no infinity, and ends at 448.
struct e4m3 {  // NOLINT(readability-identifier-naming): named like the other scalar types.
  u8 bits;

  e4m3() = default;
  KILN_DEVICE explicit e4m3(f32 value) : bits(native::round_to_e4m3(value)) {}
  KILN_DEVICE operator f32() const { return native::widen_e4m3(bits); }
};

/// The upper byte of a float16.
struct e5m2 {  // NOLINT(readability-identifier-naming)
  u8 bits;

  e5m2() = default;
  KILN_DEVICE explicit e5m2(f32 value) : bits(native::round_to_e5m2(value)) {}
  KILN_DEVICE operator f32() const { return native::widen_float16(static_cast<u16>(bits << 8)); }
};

}  // namespace kiln

// For signature.h, as in half.h.
using __kiln_e4m3 = kiln::e4m3;  // NOLINT(bugprone-reserved-identifier)
using __kiln_e5m2 = kiln::e5m2;  // NOLINT(bugprone-reserved-identifier)
