// Comparisons, tests and bit operations.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

template <class T>
KILN_DEVICE bool equal(T a, T b) {
  return a == b;
}

template <class T>
KILN_DEVICE bool not_equal(T a, T b) {
  return a != b;
}

template <class T>
KILN_DEVICE bool less(T a, T b) {
  return a < b;
}

template <class T>
KILN_DEVICE bool less_equal(T a, T b) {
  return a <= b;
}

template <class T>
KILN_DEVICE bool greater(T a, T b) {
  return a > b;
}

template <class T>
KILN_DEVICE bool greater_equal(T a, T b) {
  return a >= b;
}

KILN_DEVICE bool logical_and(bool a, bool b) { return a && b; }
KILN_DEVICE bool logical_or(bool a, bool b) { return a || b; }
KILN_DEVICE bool logical_xor(bool a, bool b) { return a != b; }
KILN_DEVICE bool logical_not(bool x) { return !x; }

template <class T>
KILN_DEVICE T bitwise_and(T a, T b) {
  return static_cast<T>(a & b);
}

template <class T>
KILN_DEVICE T bitwise_or(T a, T b) {
  return static_cast<T>(a | b);
}

template <class T>
KILN_DEVICE T bitwise_xor(T a, T b) {
  return static_cast<T>(a ^ b);
}

/// A count that is negative, or not below the width, shifts every bit out.
template <class T>
KILN_DEVICE T left_shift(T a, T b) {
  const auto count = static_cast<u64>(b);
  return count < 8 * sizeof(T) ? static_cast<T>(static_cast<u64>(a) << count) : T{0};
}

template <class T>
KILN_DEVICE T right_shift(T a, T b) {
  constexpr u64 top = 8 * sizeof(T) - 1;
  const auto count = static_cast<u64>(b);
  return static_cast<T>(count <= top ? a >> count : a >> top >> 1);
}

template <class T>
KILN_DEVICE T bitwise_not(T x) {
  if constexpr (is_bool<T>) {
    return !x;
  } else {
    return static_cast<T>(~x);
  }
}

template <class T>
KILN_DEVICE bool isnan(T x) {
  return x != x;
}

/// `x - x` is NaN exactly where `x` is infinite or NaN.
template <class T>
KILN_DEVICE bool isfinite(T x) {
  return !isnan(x - x);
}

template <class T>
KILN_DEVICE bool isinf(T x) {
  return !isfinite(x) && !isnan(x);
}

template <class T>
KILN_DEVICE T where(bool condition, T a, T b) {
  return condition ? a : b;
}

}  // namespace kiln::op
