// Rounding and the elementary functions.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

using math::atan2;
using math::ceil;
using math::cos;
using math::cosh;
using math::erf;
using math::exp;
using math::expm1;
using math::floor;
using math::log;
using math::log1p;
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
  // Near even odds, rounding the quotient would swamp its small logarithm, so what the rounding
  // lost is added back. There, 4 (1 - x) is as good as 1 / x.
  const T against = 1 - x;
  const T odds = x / against;
  const T lost = x < T{0.5} ? math::fma(odds, x, x - odds) : math::fma(-odds, against, x);
  return math::log(odds) + (math::fabs(x - T{0.5}) < T{0.25} ? 4 * against * lost : 0);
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
