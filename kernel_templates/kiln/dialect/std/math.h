// <math.h> and <cmath>: the constants, and the built-in functions under their names in std.
#pragma once

#include <kiln/dialect/builtins/numbers.h>
#include <kiln/dialect/std/not_finite.h>
#include <kiln/dialect/std/stddef.h>

#ifndef INFINITY
#define INFINITY KILN_INFINITY
#endif
#ifndef NAN
#define NAN KILN_NAN
#endif
#define HUGE_VALF KILN_INFINITY
#define HUGE_VAL static_cast<double>(KILN_INFINITY)

#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402

#if defined(KILN_NVRTC)
// NVRTC finds sqrt(2) and pow(x, 2.0) ambiguous.
#define KILN_PROMOTE(name_)                                     \
  template <class... Ts_, class = kiln::dialect::Real_<Ts_...>> \
  KILN_DEVICE auto name_(Ts_... xs_) {                          \
    return name_(static_cast<double>(xs_)...);                  \
  }
#else
#define KILN_PROMOTE(name_)
#endif

#define KILN_IN_STD(name_) \
  namespace std {          \
  using ::name_;           \
  }
#define KILN_BOTH(name_) KILN_IN_STD(name_) KILN_IN_STD(name_##f)
#define KILN_MATH(name_) KILN_PROMOTE(name_) KILN_BOTH(name_)
#define KILN_TEST(name_) KILN_PROMOTE(name_) KILN_IN_STD(name_)

// clang-format off
KILN_MATH(acos) KILN_MATH(acosh) KILN_MATH(asin) KILN_MATH(asinh) KILN_MATH(atan) KILN_MATH(atan2)
KILN_MATH(atanh) KILN_MATH(cbrt) KILN_MATH(ceil) KILN_MATH(copysign) KILN_MATH(cos) KILN_MATH(cosh)
KILN_MATH(erf) KILN_MATH(erfc) KILN_MATH(exp) KILN_MATH(exp2) KILN_MATH(expm1) KILN_MATH(fabs)
KILN_MATH(fdim) KILN_MATH(floor) KILN_MATH(fma) KILN_MATH(fmax) KILN_MATH(fmin) KILN_MATH(fmod)
KILN_MATH(hypot) KILN_MATH(ilogb) KILN_MATH(lgamma) KILN_MATH(llrint) KILN_MATH(llround)
KILN_MATH(log) KILN_MATH(log10) KILN_MATH(log1p) KILN_MATH(log2) KILN_MATH(logb) KILN_MATH(lrint)
KILN_MATH(lround) KILN_MATH(nearbyint) KILN_MATH(nextafter) KILN_MATH(pow) KILN_MATH(remainder)
KILN_MATH(rint) KILN_MATH(round) KILN_MATH(sin) KILN_MATH(sinh) KILN_MATH(sqrt) KILN_MATH(tan)
KILN_MATH(tanh) KILN_MATH(tgamma) KILN_MATH(trunc)
KILN_BOTH(frexp) KILN_BOTH(ldexp) KILN_BOTH(modf) KILN_BOTH(nan) KILN_BOTH(remquo)
KILN_BOTH(scalbln) KILN_BOTH(scalbn)
KILN_TEST(isfinite) KILN_TEST(isinf) KILN_TEST(isnan) KILN_TEST(signbit)
KILN_IN_STD(abs)

#undef KILN_PROMOTE
#undef KILN_IN_STD
#undef KILN_BOTH
#undef KILN_MATH
#undef KILN_TEST
    // clang-format on
