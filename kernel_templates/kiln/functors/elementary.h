// Rounding and the elementary functions.
#pragma once

#include <kiln/functors/arithmetic.h>
#include <kiln/functors/selection.h>

namespace kiln::op {

using math::acos;
using math::acosh;
using math::asin;
using math::asinh;
using math::atan;
using math::atan2;
using math::atanh;
using math::ceil;
using math::cos;
using math::cosh;
using math::erf;
using math::erfc;
using math::exp;
using math::exp2;
using math::expm1;
using math::floor;
using math::log;
using math::log10;
using math::log1p;
using math::log2;
using math::rsqrt;
using math::sin;
using math::sinh;
using math::sqrt;
using math::tan;
using math::tanh;
using math::trunc;

/// Halves go to the even neighbour.
template <class T>
KILN_DEVICE T round(T x) {
  return math::rint(x);
}

template <class T>
KILN_DEVICE T logit(T x) {
  const T against = 1 - x;
  // The bounds keep it a normal number. Beyond them the result is NaN anyway.
  const T odds = x * inverse(clip(against, T{-1}, T{2}));
  // Near x = 0.5, the quotient's error would swamp its small logarithm, so what it lost is added
  // back. There, 2 x - 1 is exact, and 4 (1 - x) is as good as 1 / x.
  const T excess = math::fma(T{2}, x, T{-1});
  const T lost = math::fma(1 - odds, against, excess);
  const T rough = math::log(odds);
  return math::fabs(excess) < T{0.5} ? math::fma(4 * against, lost, rough) : rough;
}

/// With `x` clamped to [eps, 1 - eps]. The upper bound is never formed, as it would lose most of
/// eps.
template <class T>
KILN_DEVICE T logit(T x, T eps) {
  const bool low = x < eps;
  const bool high = 1 - x < eps;
  const T result = logit(low || high ? eps : x);
  return high ? -result : result;
}

}  // namespace kiln::op
