// Rounding in each of IEEE's four directions, from rounding to nearest.
//
// A result that is to be rounded twice is first rounded to odd: if it is inexact, its last bit is
// set. With two bits to spare, the second rounding then gives what a single one would.
#pragma once

#include <kiln/platform/macros.h>

namespace kiln::dialect {

/// By the suffixes of CUDA's functions: to nearest, to zero, down and up.
enum Rounding_ { rn_, rz_, rd_, ru_ };

template <class To_, class From_>
KILN_DEVICE To_ same_bits_(From_ from_) {
  static_assert(sizeof(To_) == sizeof(From_));
  To_ to_;
#if defined(KILN_HOST_WAVE_SIZE) || defined(__HIPCC_RTC__)
  __builtin_memcpy(static_cast<void*>(&to_), &from_, sizeof to_);
#else
  memcpy(&to_, &from_, sizeof to_);
#endif
  return to_;
}

/// What to add to the bits of `nearest_`, the nearest number to `exact_`, to round as asked.
template <class T_>
KILN_DEVICE int correction_(Rounding_ rounding_, T_ nearest_, T_ exact_) {
  const bool is_too_high_ =
      nearest_ > exact_ && (rounding_ == rd_ || (rounding_ == rz_ && exact_ > 0));
  const bool is_too_low_ =
      nearest_ < exact_ && (rounding_ == ru_ || (rounding_ == rz_ && exact_ < 0));
  const int step_ = int{is_too_low_} - int{is_too_high_};
  return exact_ < 0 ? -step_ : step_;
}

template <class T_>
KILN_DEVICE float round_to_float_(Rounding_ rounding_, T_ exact_) {
  const auto nearest_ = static_cast<float>(exact_);
  return same_bits_<float>(same_bits_<unsigned>(nearest_) +
                           correction_<T_>(rounding_, nearest_, exact_));
}

template <class T_>
KILN_DEVICE float to_odd_float_(T_ exact_) {
  const float cut_ = round_to_float_(rz_, exact_);
  return same_bits_<float>(same_bits_<unsigned>(cut_) | unsigned{cut_ < exact_ || cut_ > exact_});
}

/// An integer as a float or a double of its size, rounded to odd with at least 16 or 42 bits.
template <class Real_, class T_>
KILN_DEVICE Real_ integer_to_odd_(T_ exact_) {
  if constexpr (sizeof(T_) == sizeof(Real_)) {
    constexpr int digits_ = sizeof(Real_) == sizeof(float) ? 24 : 53;
    constexpr T_ unit_ = T_{1} << (8 * sizeof(T_) - digits_);
    const bool fits_ = exact_ >> digits_ == 0 || exact_ >> digits_ == static_cast<T_>(-1);
    if (!fits_ && exact_ % unit_ != 0) exact_ = (exact_ & ~(unit_ - 1)) | unit_;
  }
  return static_cast<Real_>(exact_);
}

/// a + b rounded to odd, by Knuth's two-sum.
template <class T_>
KILN_DEVICE T_ odd_sum_(T_ a_, T_ b_) {
  const T_ sum_ = a_ + b_;
  const T_ from_b_ = sum_ - a_;
  const T_ error_ = (a_ - (sum_ - from_b_)) + (b_ - from_b_);
  if (!(error_ < 0 || error_ > 0)) return sum_;
  const bool is_too_large_ = (error_ < 0) != (sum_ < 0);
  return same_bits_<T_>((same_bits_<unsigned long long>(sum_) - is_too_large_) | 1);
}

template <class T_>
KILN_DEVICE T_ round_to_whole_(Rounding_ rounding_, T_ x_) {
  return rounding_ == rn_   ? rint(x_)
         : rounding_ == rz_ ? trunc(x_)
         : rounding_ == rd_ ? floor(x_)
                            : ceil(x_);
}

/// Saturates. As on NVIDIA's GPUs, a NaN gives 0, or just the top bit if either type has 64 bits.
template <class Integer_, class T_>
KILN_DEVICE Integer_ round_to_integer_(Rounding_ rounding_, T_ x_) {
  constexpr int bits_ = 8 * sizeof(Integer_);
  constexpr bool is_signed_ = static_cast<Integer_>(-1) < 1;
  constexpr auto most_ = static_cast<Integer_>(~0ULL >> (64 - bits_ + is_signed_));
  constexpr auto least_ = static_cast<Integer_>(~most_);
  if (x_ != x_)
    return bits_ == 64 || sizeof(T_) == 8 ? static_cast<Integer_>(1ULL << (bits_ - 1)) : 0;
  const T_ whole_ = round_to_whole_(rounding_, x_);
  if (whole_ >= static_cast<T_>(most_)) return most_;
  return whole_ <= static_cast<T_>(least_) ? least_ : static_cast<Integer_>(whole_);
}

}  // namespace kiln::dialect

// clang-format off
/// Expands `define_(name_rn, kiln::dialect::rn_, ...)` for each direction.
#define KILN_EACH_ROUNDING(define_, name_, ...)        \
  define_(name_##_rn, kiln::dialect::rn_, __VA_ARGS__) \
  define_(name_##_rz, kiln::dialect::rz_, __VA_ARGS__) \
  define_(name_##_rd, kiln::dialect::rd_, __VA_ARGS__) \
  define_(name_##_ru, kiln::dialect::ru_, __VA_ARGS__)
// clang-format on
