// <limits>. The parentheses around min and max keep macros of those names away.
#pragma once

#include <kiln/dialect/std/float.h>
#include <kiln/dialect/std/not_finite.h>
#include <kiln/dialect/std/stddef.h>

#define KILN_LIMIT(name_, ...) \
  static constexpr KILN_DEVICE T_(name_)() noexcept { return __VA_ARGS__; }

namespace kiln::dialect {

template <class T_, int Bits_ = 8 * sizeof(T_)>
struct IntegerLimits_ {
  static constexpr bool is_specialized = true, is_integer = true, is_exact = true;
  static constexpr bool is_bounded = true, is_iec559 = false;
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
  static constexpr bool is_signed = static_cast<T_>(-1) < static_cast<T_>(1);
  static constexpr int radix = 2, digits = Bits_ - is_signed, digits10 = digits * 3 / 10;

  KILN_LIMIT(max, static_cast<T_>(~0ULL >> (64 - digits)))
  KILN_LIMIT(min, is_signed ? static_cast<T_>(~0ULL << (Bits_ - 1)) : T_())
  KILN_LIMIT(lowest, (min)())
  KILN_LIMIT(epsilon, T_())
  KILN_LIMIT(denorm_min, T_())
  KILN_LIMIT(infinity, T_())
  KILN_LIMIT(quiet_NaN, T_())
};

template <class T_, bool IsFloat_ = sizeof(T_) == sizeof(float)>
struct RealLimits_ {
  static constexpr bool is_specialized = true, is_integer = false, is_exact = false;
  static constexpr bool is_bounded = true, is_iec559 = true, is_signed = true;
  static constexpr bool has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2, digits = IsFloat_ ? FLT_MANT_DIG : DBL_MANT_DIG;
  static constexpr int digits10 = IsFloat_ ? FLT_DIG : DBL_DIG, max_digits10 = IsFloat_ ? 9 : 17;
  static constexpr int min_exponent = IsFloat_ ? FLT_MIN_EXP : DBL_MIN_EXP;
  static constexpr int max_exponent = IsFloat_ ? FLT_MAX_EXP : DBL_MAX_EXP;

  KILN_LIMIT(max, IsFloat_ ? FLT_MAX : DBL_MAX)
  KILN_LIMIT(min, IsFloat_ ? FLT_MIN : DBL_MIN)
  KILN_LIMIT(lowest, -(max)())
  KILN_LIMIT(epsilon, IsFloat_ ? FLT_EPSILON : DBL_EPSILON)
  KILN_LIMIT(denorm_min, IsFloat_ ? 0x1p-149 : 0x1p-1074)
  KILN_LIMIT(infinity, KILN_INFINITY)
  KILN_LIMIT(quiet_NaN, KILN_NAN)
};

}  // namespace kiln::dialect

#undef KILN_LIMIT

namespace std {

template <class T_>
struct numeric_limits {
  static constexpr bool is_specialized = false;
};

// clang-format off
template <class T_> struct numeric_limits<const T_> : numeric_limits<T_> {};
template <> struct numeric_limits<bool> : kiln::dialect::IntegerLimits_<bool, 1> {};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KILN_LIMITS(Kind_, T_) template <> struct numeric_limits<T_> : kiln::dialect::Kind_<T_> {};
#define KILN_INTEGERS(T_) \
  KILN_LIMITS(IntegerLimits_, signed T_) KILN_LIMITS(IntegerLimits_, unsigned T_)
// NOLINTEND(bugprone-macro-parentheses)
KILN_INTEGERS(char) KILN_INTEGERS(short) KILN_INTEGERS(int) KILN_INTEGERS(long)
KILN_INTEGERS(long long) KILN_LIMITS(IntegerLimits_, char)
KILN_LIMITS(RealLimits_, float) KILN_LIMITS(RealLimits_, double)
#undef KILN_INTEGERS
#undef KILN_LIMITS

}  // namespace std
// clang-format on
