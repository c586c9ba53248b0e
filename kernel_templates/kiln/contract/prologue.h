// What a product's prologue computes with. It runs once for each weight, and an H100 has about six
// instructions for each 4-bit weight that its memory delivers. Converting an integer takes the time
// of eight, so small integers become floats by being written into a float's significand.
#pragma once

#include <kiln/convert.h>
#include <kiln/platform/pairs.h>

namespace kiln {

/// An integer of up to 16 bits, still in the word that it was loaded with.
template <class T, int Bits>
struct Field {
  /// Added to it, this makes it unsigned.
  static constexpr u32 bias = is_signed_integer<T> ? 1U << (Bits - 1) : 0;
  static constexpr u32 mask = (1U << Bits) - 1;

  u32 word;
  /// A constant, once loops are unrolled.
  int shift;

  KILN_DEVICE operator T() const { return static_cast<T>(((word >> shift & mask) ^ bias) - bias); }

  /// The exponent gives the field's lowest bit the value 1, wherever in half a word it lies.
  KILN_DEVICE f32 widened() const {
    const int place = shift % 16;
    const u32 zero = (150 - place) << 23 | bias << place;
    return bit_cast<f32>(native::mask_and_flip(word >> (shift - place), mask << place, zero)) -
           bit_cast<f32>(zero);
  }
};

template <class T>
KILN_DEVICE f32 widen_integer(T value) {
  return Field<T, 8 * sizeof(T)>{static_cast<u32>(value), 0}.widened();
}

/// A 16-bit weight that is known to be `(code - zero) * scale + offset`, with a 4-bit code. The
/// scale and the offset are values of T. Two weights with one zero, scale and offset take four
/// instructions, where the zero is a small integer, so that the difference is exact.
template <class T, class Code>
struct Affine {
  f32 value;
  Code code;
  f32 zero, scale, offset;

  /// 0 if the zero is such an integer. It is no bool, since compilers merge only integers' tests.
  KILN_DEVICE u32 misfit() const {
    const f32 taken = bit_cast<f32>(bit_cast<u32>(+ones) | biased_zero()) - (ones + Code::bias);
    return bit_cast<u32>(taken - zero);
  }

  KILN_DEVICE u32 pair_with(const Code& next) const {
    const u32 bytes = native::pair_bytes(code.word >> code.shift % 8, code.shift / 8,
                                         next.word >> next.shift % 8, next.shift / 8);
    const u32 codes = native::mask_and_flip(bytes, both * Code::mask, both * (units | Code::bias));
    const u32 centred =
        native::multiply_add_pair<T>(codes, both * one, both * (sign + units + biased_zero()));
    return native::multiply_add_pair<T>(centred, native::round_pair<T>(scale, scale),
                                        native::round_pair<T>(offset, offset));
  }

 private:
  /// The float32, and the bits of the T, whose last place is 1.
  static constexpr f32 ones = 0x1p23F;
  static constexpr u32 units = is_same<T, f16> ? 0x6400 : 0x4300;
  static constexpr u32 one = is_same<T, f16> ? 0x3c00 : 0x3f80;
  static constexpr u32 sign = 0x8000;
  static constexpr u32 both = 0x10001;

  /// It has the 7 bits of a bfloat16's significand.
  KILN_DEVICE u32 biased_zero() const { return bit_cast<u32>(zero + (ones + Code::bias)) & 0x7f; }
};

template <class Weight>
constexpr bool is_affine = false;
template <class T, class Code>
constexpr bool is_affine<Affine<T, Code>> = true;

/// A prologue's result, which has yet to be rounded to the product's dtype.
KILN_DEVICE f32 value_of(f32 weight) { return weight; }
template <class T, class Code>
KILN_DEVICE f32 value_of(const Affine<T, Code>& weight) {
  return weight.value;
}

}  // namespace kiln
