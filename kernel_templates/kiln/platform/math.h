// The platform's full-precision mathematics, under one name for float and double.
#pragma once

namespace kiln::math {

// Templates, so that a kernel pays compile time only for the functions that it calls.
#define KILN_MATH(name)                       \
  template <class T, class... Rest>           \
  KILN_DEVICE T name(T x, Rest... rest) {     \
    if constexpr (sizeof(T) == sizeof(f32)) { \
      return ::name##f(x, rest...);           \
    } else {                                  \
      return ::name(x, rest...);              \
    }                                         \
  }
// clang-format off
KILN_MATH(acos) KILN_MATH(acosh) KILN_MATH(asin) KILN_MATH(asinh) KILN_MATH(atan) KILN_MATH(atan2)
KILN_MATH(atanh) KILN_MATH(ceil) KILN_MATH(copysign) KILN_MATH(cos) KILN_MATH(cosh) KILN_MATH(erf)
KILN_MATH(erfc) KILN_MATH(exp) KILN_MATH(exp2) KILN_MATH(expm1) KILN_MATH(fabs) KILN_MATH(floor)
KILN_MATH(fma) KILN_MATH(fmax) KILN_MATH(fmin) KILN_MATH(fmod) KILN_MATH(log) KILN_MATH(log10)
KILN_MATH(log1p) KILN_MATH(log2) KILN_MATH(pow) KILN_MATH(rint) KILN_MATH(rsqrt) KILN_MATH(sin)
KILN_MATH(sinh) KILN_MATH(sqrt) KILN_MATH(tan) KILN_MATH(tanh) KILN_MATH(trunc)
#undef KILN_MATH

}  // namespace kiln::math
// clang-format on
