// Conversions between element types, with the same result on every back end.
#pragma once

#include <kiln/traits.h>

namespace kiln {

/// Narrows to the neighbour with an odd last bit, so that rounding again to a narrow float gives
/// what one rounding would have.
template <class Wide>
KILN_DEVICE f32 round_to_odd(Wide value) {
  const f32 nearest = static_cast<f32>(value);
  if (nearest == value || value != value) return nearest;
  const u32 went_outward = math::fabs(Wide{nearest}) > math::fabs(value) ? 1 : 0;
  return bit_cast<f32>((bit_cast<u32>(nearest) - went_outward) | 1);
}

/// Floats become integers by truncation, saturating, with NaN as 0. Integers wrap. A float8
/// saturates too, infinities included.
template <class To, class From>
KILN_DEVICE To convert(From value) {
  if constexpr (is_same<To, From>) {
    return value;
  } else if constexpr (is_half<From> || is_float8<From>) {
    return convert<To>(static_cast<f32>(value));
  } else if constexpr ((is_half<To> || is_float8<To>)&&is_same<From, f64>) {
    return To(round_to_odd(value));
  } else if constexpr (is_half<To> || is_float8<To>) {
    return To(static_cast<f32>(value));
  } else if constexpr (is_float<From> && !is_float<To> && !is_bool<To>) {
    if (value >= static_cast<From>(largest_integer<To>)) return largest_integer<To>;
    if (value <= static_cast<From>(smallest_integer<To>)) return smallest_integer<To>;
    return value == value ? static_cast<To>(value) : To{0};
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace kiln
