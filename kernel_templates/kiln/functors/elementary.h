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

/// The logarithm of `p / q`, where the two sum to 1.
template <class T>
KILN_DEVICE T log_odds(T p, T q) {
  // Near even odds, rounding the quotient would swamp its small logarithm.
  return math::fabs(p - q) < T{0.5} ? math::log1p((p - q) / q) : math::log(p / q);
}

template <class T>
KILN_DEVICE T logit(T x) {
  return log_odds(x, 1 - x);
}

/// With `x` clamped to [eps, 1 - eps]. The upper bound is never formed, as it would lose most of
/// eps.
template <class T>
KILN_DEVICE T logit(T x, T eps) {
  const bool low = x < eps;
  const bool high = 1 - x < eps;
  const T p = low || high ? eps : x;
  const T result = log_odds(p, 1 - p);
  return high ? -result : result;
}

}  // namespace kiln::op
