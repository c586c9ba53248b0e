// The functions whose results need rounding. Each gives the half nearest to the true value.
#pragma once

#include <kiln/dialect/half/instructions.h>

namespace kiln::dialect {

/// Float decides, unless its result is so near a tie that its error of a few ulp might matter.
template <class Format_>
struct CorrectlyRounded_ {
#define KILN_FUNCTION(name_, ...)                                    \
  static KILN_DEVICE unsigned short name_##_(float argument_) {      \
    return nearest_([](auto x_) { return __VA_ARGS__; }, argument_); \
  }
  KILN_FUNCTION(cos, cos(x_))
  KILN_FUNCTION(exp, exp(x_))
  KILN_FUNCTION(exp2, exp2(x_))
  KILN_FUNCTION(exp10, exp10(x_))
  KILN_FUNCTION(log, log(x_))
  KILN_FUNCTION(log2, log2(x_))
  KILN_FUNCTION(log10, log10(x_))
  KILN_FUNCTION(rsqrt, rsqrt(x_))
  KILN_FUNCTION(sin, sin(x_))
  KILN_FUNCTION(tanh, tanh(x_))
#undef KILN_FUNCTION

  // Rounding these twice does no harm.
  static KILN_DEVICE unsigned short rcp_(float x_) { return Format_::narrow_(1 / x_); }
  static KILN_DEVICE unsigned short sqrt_(float x_) { return Format_::narrow_(sqrtf(x_)); }

  template <class Function_>
  static KILN_DEVICE unsigned short nearest_(Function_ function_, float x_) {
    const float quick_ = function_(x_);
    const unsigned both_ = Format_::narrow_pair_(quick_ * (1 - 0x1p-21F), quick_ * (1 + 0x1p-21F));
    if (both_ >> 16 == (both_ & 0xffff)) return both_ >> 16;
    return Format_::narrow_(to_odd_float_(function_(static_cast<double>(x_))));
  }
};

template <class Format_>
struct Elementary_ : CorrectlyRounded_<Format_> {};

#if defined(KILN_NVRTC) && __CUDA_ARCH__ >= 750

// Here one approximate instruction, between two factors, rounds rightly for all 65,536 arguments.
#define KILN_APPROXIMATE(Format_, name_, before_, instruction_, after_) \
  static KILN_DEVICE unsigned short name_(float x_) {                   \
    x_ *= before_;                                                      \
    asm(instruction_ ".f32 %0, %0;" : "+f"(x_));                        \
    return Format_::narrow_(x_ * after_);                               \
  }

template <>
struct Elementary_<Float16_> : CorrectlyRounded_<Float16_> {
  KILN_APPROXIMATE(Float16_, rcp_, 1, "rcp.approx.ftz", 1)
  KILN_APPROXIMATE(Float16_, rsqrt_, 1, "rsqrt.approx.ftz", 1)
  KILN_APPROXIMATE(Float16_, sqrt_, 1, "sqrt.approx.ftz", 1)
};

template <>
struct Elementary_<BFloat16_> : CorrectlyRounded_<BFloat16_> {
  KILN_APPROXIMATE(BFloat16_, rcp_, 1, "rcp.approx", 1)
  KILN_APPROXIMATE(BFloat16_, rsqrt_, 1, "rsqrt.approx", 1)
  KILN_APPROXIMATE(BFloat16_, sqrt_, 1, "sqrt.approx", 1)
  KILN_APPROXIMATE(BFloat16_, exp_, 1.44269514F, "ex2.approx", 1)  // log2(e), rounded up.
  KILN_APPROXIMATE(BFloat16_, exp2_, 1, "ex2.approx", 1)
  KILN_APPROXIMATE(BFloat16_, log_, 1, "lg2.approx", 0.693147182F)
  KILN_APPROXIMATE(BFloat16_, log2_, 1, "lg2.approx", 1)
  KILN_APPROXIMATE(BFloat16_, log10_, 1, "lg2.approx", 0.301030010F)
  KILN_APPROXIMATE(BFloat16_, tanh_, 1, "tanh.approx", 1)
};

#undef KILN_APPROXIMATE

KILN_BUILTIN float approximate_tanh_(float x_) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x_));
  return x_;
}

#else

KILN_BUILTIN float approximate_tanh_(float x_) { return tanhf(x_); }

#endif

}  // namespace kiln::dialect
