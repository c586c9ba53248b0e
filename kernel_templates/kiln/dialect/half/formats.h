// Arithmetic on the bits of 16-bit floats. An `unsigned short` holds one, and an `unsigned` a pair.
// Every back end gives the bits that NVIDIA's instructions do, except for AMD's NaNs.
#pragma once

#include <kiln/dialect/builtins.h>
#include <kiln/dialect/builtins/numbers.h>
#include <kiln/dialect/builtins/rounding.h>

namespace kiln::dialect {

struct Float16Bits_ {
  // NVRTC would give each static member a place in global memory.
  enum : unsigned { one_ = 0x3c00, infinity_ = 0x7c00 };

#if defined(KILN_NVRTC)
  static KILN_DEVICE float widen_(unsigned short bits_) {
    float wide_;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide_) : "h"(bits_));
    return wide_;
  }
  static KILN_DEVICE unsigned short narrow_(float wide_) {
    unsigned short bits_;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits_) : "f"(wide_));
    return bits_;
  }
#else
  static KILN_DEVICE float widen_(unsigned short bits_) { return widen_float16_(bits_); }
  static KILN_DEVICE unsigned short narrow_(float wide_) { return round_to_float16_(wide_); }
#endif
};

struct BFloat16Bits_ {
  enum : unsigned { one_ = 0x3f80, infinity_ = 0x7f80 };

  static KILN_DEVICE float widen_(unsigned short bits_) {
    return __uint_as_float(unsigned{bits_} << 16);
  }
  static KILN_DEVICE unsigned short narrow_(float wide_) {
#if defined(KILN_NVRTC) && __CUDA_ARCH__ >= 800
    unsigned short bits_;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits_) : "f"(wide_));
    return bits_;
#else
    const unsigned bits_ = __float_as_uint(wide_);
    return wide_ != wide_ ? 0x7fff : (bits_ + 0x7fff + (bits_ >> 16 & 1)) >> 16;
#endif
  }
};

/// The larger or the smaller, with -0 below +0. It passes over a NaN.
template <bool Larger_>
KILN_DEVICE float extreme_(float a_, float b_) {
  if (a_ == b_) return (__float_as_int(a_) > __float_as_int(b_)) == Larger_ ? a_ : b_;
  return a_ != a_ || (Larger_ ? a_ < b_ : b_ < a_) ? b_ : a_;
}

/// Through float, which has so many more bits that rounding twice does no harm.
template <class Bits_>
struct Portable_ : Bits_ {
  static KILN_DEVICE unsigned narrow_pair_(float low_, float high_) {
    return Bits_::narrow_(low_) | unsigned{Bits_::narrow_(high_)} << 16;
  }

  template <class Function_, class Word_, class... Words_>
  static KILN_DEVICE Word_ each_(Function_ function_, Word_ first_, Words_... rest_) {
    const auto at_ = [&](int shift_) {
      return function_(Bits_::widen_(first_ >> shift_), Bits_::widen_(rest_ >> shift_)...);
    };
    if constexpr (sizeof(Word_) == 2) {
      return Bits_::narrow_(at_(0));
    } else {
      return narrow_pair_(at_(0), at_(16));
    }
  }

#define KILN_OPERATION(name_, parameters_, ...)                      \
  template <class... Words_>                                         \
  static KILN_DEVICE auto name_(Words_... words_) {                  \
    return each_([] parameters_ { return __VA_ARGS__; }, words_...); \
  }
#define KILN_BINARY(name_, ...) KILN_OPERATION(name_, (float a_, float b_), __VA_ARGS__)
  KILN_OPERATION(neg_, (float a_), -a_)
  KILN_OPERATION(abs_, (float a_), fabsf(a_))
  KILN_BINARY(add_, a_ + b_)
  KILN_BINARY(sub_, a_ - b_)
  KILN_BINARY(mul_, (a_ * b_))
  KILN_BINARY(div_, a_ / b_)
  KILN_BINARY(add_rn_, a_ + b_)
  KILN_BINARY(sub_rn_, a_ - b_)
  KILN_BINARY(mul_rn_, (a_ * b_))
  KILN_BINARY(max_, extreme_<true>(a_, b_))
  KILN_BINARY(min_, extreme_<false>(a_, b_))
  KILN_BINARY(max_nan_, a_ != a_ || b_ != b_ ? a_ + b_ : extreme_<true>(a_, b_))
  KILN_BINARY(min_nan_, a_ != a_ || b_ != b_ ? a_ + b_ : extreme_<false>(a_, b_))
  KILN_OPERATION(fma_, (double a_, double b_, double c_), to_odd_float_(odd_sum_(a_* b_, c_)))
#undef KILN_OPERATION
#undef KILN_BINARY
};

}  // namespace kiln::dialect
