// What the reduce and window families accumulate. Each starts empty, takes elements with add() in
// the order of their indices, and takes another's elements with merge().
#pragma once

#include <kiln/functors/activation.h>

namespace kiln {

template <class T>
KILN_DEVICE T extreme(bool high) {
  if constexpr (is_float<T>) {
    const T infinity = bit_cast<f32>(0x7f800000);
    return high ? infinity : -infinity;
  } else if constexpr (is_bool<T>) {
    return high;
  } else {
    return high ? largest_integer<T> : smallest_integer<T>;
  }
}

template <class T>
KILN_DEVICE T larger(T a, T b) {
  return op::maximum(a, b);
}
KILN_DEVICE f32 larger(f32 a, f32 b) { return native::maximum(a, b); }

#define KILN_FOLD(Name, functor, start)                                       \
  template <class T, class Index>                                             \
  struct Name {                                                               \
    T value = start;                                                          \
    KILN_DEVICE void add(T x, Index /*index*/) { value = functor(value, x); } \
    KILN_DEVICE void merge(const Name& other) { add(other.value, 0); }        \
    KILN_DEVICE T result() const { return value; }                            \
  };
// NOLINTBEGIN(bugprone-macro-parentheses)
KILN_FOLD(Sum, op::add, 0)
KILN_FOLD(Product, op::multiply, 1)
KILN_FOLD(Max, larger, extreme<T>(false))
KILN_FOLD(Min, op::minimum, extreme<T>(true))
// NOLINTEND(bugprone-macro-parentheses)
#undef KILN_FOLD

/// The index of the first extreme element. NaN is more extreme than any number.
/// If every element equals the starting value, none is recorded, and the answer is 0.
template <class T, class Index, bool Largest>
struct Position {
  T value = extreme<T>(!Largest);
  Index index = -1;

  KILN_DEVICE static bool beats(T a, T b) { return !(Largest ? a <= b : a >= b) && b == b; }

  KILN_DEVICE void add(T x, Index at) {
    if (beats(x, value)) *this = {x, at};
  }
  KILN_DEVICE void merge(const Position& other) {
    // As unsigned, the index -1 of an empty accumulator loses every tie.
    using Bits = Unsigned<sizeof(Index)>;
    const bool earlier = static_cast<Bits>(other.index) < static_cast<Bits>(index);
    if (earlier ? !beats(value, other.value) : beats(other.value, value)) *this = other;
  }
  KILN_DEVICE i64 result() const { return index < 0 ? 0 : index; }
};

template <class T, class Index>
using ArgMax = Position<T, Index, true>;
template <class T, class Index>
using ArgMin = Position<T, Index, false>;

/// The index of a window's first largest element, but of its last NaN, as in PyTorch. One thread
/// takes a whole window, so there is no merge().
template <class T, class Index>
struct WindowArgMax {
  T value = extreme<T>(false);
  Index index = -1;

  KILN_DEVICE void add(T x, Index at) {
    if (x > value || x != x || index < 0) *this = {x, at};
  }
};

/// The sum of squared distances from the mean, in one pass that does not cancel: Welford's update,
/// and Chan's merge.
template <class T, class Index>
struct Welford {
  T count = 0;
  T mean = 0;
  T squares = 0;

  KILN_DEVICE void add(T x, Index /*index*/) {
    count += 1;
    const T distance = x - mean;
    // A division would cost more than all the rest. Newton's step doubles the reciprocal's digits.
    T weight = native::approximate_reciprocal(static_cast<f32>(count));
    for (int digits = 22; digits < 8 * static_cast<int>(sizeof(T)) - 12; digits *= 2)
      weight = math::fma(weight, math::fma(-count, weight, T{1}), weight);
    mean = math::fma(distance, weight, mean);
    squares = math::fma(distance, x - mean, squares);
  }
  KILN_DEVICE void merge(const Welford& other) {
    if (other.count == 0) return;
    const T weight = other.count / (count + other.count);
    const T distance = other.mean - mean;
    squares += math::fma(distance * weight * count, distance, other.squares);
    mean = math::fma(distance, weight, mean);
    count += other.count;
  }
  KILN_DEVICE T result() const { return squares; }
};

/// The sum of exp(x - maximum), in one pass: the sum so far is scaled down at each new maximum.
template <class T, class Index>
struct Weights {
  /// Finite, so that an element of -infinity weighs 0.
  T peak = sizeof(T) == 4 ? -0x1.fffffep127 : -0x1.fffffffffffffp1023;
  T sum = 0;

  KILN_DEVICE void add(T x, Index /*index*/) { merge({x, 1}); }
  KILN_DEVICE void merge(const Weights& other) {
    const T ratio = op::softmax_weight(-math::fabs(other.peak - peak));
    sum = other.peak > peak ? math::fma(sum, ratio, other.sum) : math::fma(other.sum, ratio, sum);
    peak = other.peak > peak ? other.peak : peak;
  }
  /// NaN if an element is infinite, as in two passes.
  KILN_DEVICE T result() const { return sum + (peak - peak); }
};

}  // namespace kiln
