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

/// An e4m3, with the neighbour that one instruction widens with it.
struct PairedFloat8 {
  u16 pair;
  int half;

  KILN_DEVICE operator e4m3() const { return bit_cast<Pack<e4m3, 2>>(pair).values[half]; }
  KILN_DEVICE f32 widened() const { return native::widen_e4m3_of_pair(pair, half); }
};

template <class T>
KILN_DEVICE f32 widen_integer(T value) {
  return Field<T, 8 * sizeof(T)>{static_cast<u32>(value), 0}.widened();
}

/// A 16-bit weight that is known to be `(code - zero) * scale + offset`, with a code of 4 or 8
/// bits. The scale and the offset are values of T. Two weights that share all but their codes then
/// take about four instructions: the codes' bits are read as subnormal floats, one exact
/// multiply-add subtracts the zero, and another applies the rest.
template <class T, class Code>
struct Affine {
  f32 value;
  Code code;
  f32 zero, scale, offset;

  /// 0 if that gives `value`: the zero is a small integer, so that the difference is exact, and the
  /// scale can grow. It is no bool, since the compiler merges equal tests only of integers.
  KILN_DEVICE u32 misfit() const {
    constexpr f32 ones = 0x1p23F;
    const u32 biased = bit_cast<u32>(zero + (ones + Code::bias)) & (Code::mask | 0x7f);
    const f32 taken = bit_cast<f32>(bit_cast<u32>(+ones) | biased) - (ones + Code::bias);
    return bit_cast<u32>(math::fma(scale * (is_f16 ? 0x1p121F : growth), 0.0F, taken - zero));
  }

  KILN_DEVICE u32 pair_with(const Code& next) const {
    // The first code's word keeps a byte of 0, or at least a sign of 0, beside it.
    const u32 places = Code::mask == 0xff ? 0x10001 << code.shift % 16 : 0x1010101;
    // The second code stays in its half of its byte.
    const int place = next.shift % 8;
    const u32 next_places = 0x1010101 << place;
    const u32 codes = native::pair_bytes(
        native::mask_and_flip(code.word >> code.shift % 8, places * Code::mask,
                              places * Code::bias),
        code.shift / 8,
        native::mask_and_flip(next.word, next_places * Code::mask, next_places * Code::bias),
        next.shift / 8);
    const u32 powers = largest_power | (largest_power - (place << fraction_bits)) << 16;
    const f32 shrunk_zero = math::fma(zero, -1 / growth, Code::bias * (-1 / growth));
    const u32 centred = native::multiply_add_pair<T>(codes, powers, both(shrunk_zero));
    return native::multiply_add_pair<T>(centred, both(scale * growth), both(offset));
  }

 private:
  static constexpr bool is_f16 = is_same<T, f16>;
  static constexpr int fraction_bits = is_f16 ? 10 : 7;
  /// The bits of T's largest power of two. Times the least subnormal, it falls short of 1 by
  /// `growth`, which the scale makes up for.
  static constexpr u32 largest_power = is_f16 ? 0x7800 : 0x7f00;
  static constexpr f32 growth = 1 << (fraction_bits - 1);

  KILN_DEVICE static u32 both(f32 number) { return native::round_pair<T>(number, number); }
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
