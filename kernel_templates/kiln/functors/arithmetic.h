// Arithmetic that stays in its operands' type. Integers wrap.
//
// A functor sees bool, an integer, float or double: 16-bit floats arrive widened.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

/// The value in a type whose overflow is defined: unsigned, and too wide to be promoted to int.
template <class T>
KILN_DEVICE auto wrapping(T x) {
  if constexpr (is_float<T>) {
    return x;
  } else {
    return static_cast<Unsigned<sizeof(T) == 8 ? 8 : 4>>(x);
  }
}

template <class T>
KILN_DEVICE T add(T a, T b) {
  return static_cast<T>(wrapping(a) + wrapping(b));
}

template <class T>
KILN_DEVICE T subtract(T a, T b) {
  return static_cast<T>(wrapping(a) - wrapping(b));
}

template <class T>
KILN_DEVICE T multiply(T a, T b) {
  return static_cast<T>(wrapping(a) * wrapping(b));
}

/// For floats. It rounds once.
template <class T>
KILN_DEVICE T multiply_add(T a, T b, T c) {
  return math::fma(a, b, c);
}

template <class T>
KILN_DEVICE T divide(T a, T b) {
  return a / b;
}

template <class T>
KILN_DEVICE T negative(T x) {
  return static_cast<T>(-wrapping(x));
}

template <class T>
KILN_DEVICE T abs(T x) {
  if constexpr (is_float<T>) {
    return math::fabs(x);
  } else {
    return x < T{0} ? negative(x) : x;
  }
}

template <class T>
KILN_DEVICE T sign(T x) {
  return x != x ? x : static_cast<T>((x > T{0}) - (x < T{0}));
}

template <class T>
KILN_DEVICE T square(T x) {
  return multiply(x, x);
}

template <class T>
KILN_DEVICE T cube(T x) {
  return multiply(square(x), x);
}

template <class T>
KILN_DEVICE T reciprocal(T x) {
  return 1 / x;
}

/// 1 / x to 1 ulp, without a division. x and 1 / x must be normal numbers.
KILN_DEVICE f32 inverse(f32 x) { return native::approximate_reciprocal(x); }
KILN_DEVICE f64 inverse(f64 x) { return 1 / x; }

/// a / b, where b is at least 1 and has an inverse(). A true division has a branch for each
/// element, and a tiny `a` takes its slow path.
KILN_DEVICE f32 share_of(f32 a, f32 b) {
  const f32 unit = inverse(b);
  const f32 rough = a * unit;
  return math::fma(math::fma(-b, rough, a), unit, rough);
}
KILN_DEVICE f64 share_of(f64 a, f64 b) { return a / b; }

template <class T>
KILN_DEVICE T pow(T base, T exponent) {
  if constexpr (is_float<T>) {
    return math::pow(base, exponent);
  } else {
    if (exponent < 0 && abs(base) != 1) return 0;
    // A negative exponent gives 0 unless the base is 1 or -1, and then only its last bit matters.
    auto bits = wrapping(exponent < 0 ? static_cast<T>(exponent & 1) : exponent);
    T result = 1;
    for (; bits != 0; bits >>= 1, base = square(base)) {
      if (bits & 1) result = multiply(result, base);
    }
    return result;
  }
}

}  // namespace kiln::op
