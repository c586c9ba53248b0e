// Functors that choose among their operands. NaN passes through all but fmax, fmin and replace_nan.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

template <class T>
KILN_DEVICE T maximum(T a, T b) {
  return a > b || a != a ? a : b;
}

template <class T>
KILN_DEVICE T minimum(T a, T b) {
  return a < b || a != a ? a : b;
}

template <class T>
KILN_DEVICE T fmax(T a, T b) {
  return a > b || b != b ? a : b;
}

template <class T>
KILN_DEVICE T fmin(T a, T b) {
  return a < b || b != b ? a : b;
}

/// Where the bounds cross, `high` wins.
template <class T>
KILN_DEVICE T clip(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

template <class T>
KILN_DEVICE T relu(T x) {
  return maximum(x, T{0});
}

template <class T>
KILN_DEVICE T relu_n(T x, T n) {
  return minimum(relu(x), n);
}

template <class T>
KILN_DEVICE T heaviside(T x, T at_zero) {
  if (x != x) return x;
  return x == T{0} ? at_zero : static_cast<T>(x > T{0});
}

template <class T>
KILN_DEVICE T replace_nan(T x, T value) {
  return x != x ? value : x;
}

template <class T>
KILN_DEVICE T threshold(T x, T limit, T value) {
  return x <= limit ? value : x;
}

template <class T>
KILN_DEVICE T stump(T x, T limit, T low, T high) {
  if (x != x) return x;
  return x <= limit ? low : high;
}

}  // namespace kiln::op
