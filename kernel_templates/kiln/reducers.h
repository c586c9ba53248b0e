// What the reduce and window families accumulate. Each starts empty, takes elements with add() in
// the order of their indices, and takes another's elements with merge().
#pragma once

#include <kiln/functors/arithmetic.h>
#include <kiln/functors/selection.h>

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

#define KILN_FOLD(Name, functor, start)                                           \
  template <class T, class Index>                                                 \
  struct Name {                                                                   \
    T value = start;                                                              \
    KILN_DEVICE void add(T x, Index /*index*/) { value = op::functor(value, x); } \
    KILN_DEVICE void merge(const Name& other) { add(other.value, 0); }            \
    KILN_DEVICE T result() const { return value; }                                \
  };
// NOLINTBEGIN(bugprone-macro-parentheses)
KILN_FOLD(Sum, add, 0)
KILN_FOLD(Product, multiply, 1)
KILN_FOLD(Max, maximum, extreme<T>(false))
KILN_FOLD(Min, minimum, extreme<T>(true))
// NOLINTEND(bugprone-macro-parentheses)
#undef KILN_FOLD

/// The index of the first extreme element. NaN is more extreme than any number.
template <class T, class Index, bool Largest>
struct Position {
  T value = extreme<T>(!Largest);
  Index index = -1;

  KILN_DEVICE static bool beats(T a, T b) { return !(Largest ? a <= b : a >= b) && b == b; }

  KILN_DEVICE void add(T x, Index at) {
    if (beats(x, value) || index < 0) *this = {x, at};
  }
  KILN_DEVICE void merge(const Position& other) {
    // As unsigned, an empty one's index loses every tie.
    using Bits = Unsigned<sizeof(Index)>;
    const bool earlier = static_cast<Bits>(other.index) < static_cast<Bits>(index);
    if (earlier ? !beats(value, other.value) : beats(other.value, value)) *this = other;
  }
  KILN_DEVICE i64 result() const { return index; }
};

template <class T, class Index>
using ArgMax = Position<T, Index, true>;
template <class T, class Index>
using ArgMin = Position<T, Index, false>;

/// The sum of squared distances from the mean, in one pass that does not cancel: Welford's update,
/// and Chan's merge.
template <class T, class Index>
struct Spread {
  T count = 0;
  T mean = 0;
  T squares = 0;

  KILN_DEVICE void add(T x, Index /*index*/) {
    count += 1;
    const T distance = x - mean;
    if constexpr (is_same<T, f32>) {
      mean = math::fma(distance, native::approximate_reciprocal(count), mean);
    } else {
      mean += distance / count;
    }
    squares = math::fma(distance, x - mean, squares);
  }
  KILN_DEVICE void merge(const Spread& other) {
    if (other.count == 0) return;
    const T share = other.count / (count + other.count);
    const T distance = other.mean - mean;
    squares += math::fma(distance * share * count, distance, other.squares);
    mean = math::fma(distance, share, mean);
    count += other.count;
  }
  KILN_DEVICE T result() const { return squares; }
};

}  // namespace kiln
