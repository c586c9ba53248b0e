// What <cuda_fp16.h> and <cuda_bf16.h> share. Each then reads all.h, whose files have no
// guards, with these macros naming its types:
//
//   KILN_FORMAT                  Float16_ or BFloat16_
//   KILN_HALF, KILN_PAIR         __half and __half2, or their counterparts
//   KILN_RAW, KILN_RAW_PAIR      the structs that hold only bits
//   KILN_NAME(before_, after_)   a function's name, with `half` or `bfloat16` in the middle
//   KILN_PTX_TYPE                the format's name in PTX
//   KILN_FIRST_ATOMIC_ARCH       the first __CUDA_ARCH__ that adds it atomically
#pragma once

#include <kiln/dialect/half/elementary.h>

namespace kiln::dialect {

/// A double's NaN, unlike a float's, keeps its sign and the top of its payload.
template <class Format_>
KILN_DEVICE unsigned short narrow_nan_(double nan_) {
  constexpr unsigned long long fractions_ = 0x8000 - Format_::infinity_;
  const auto bits_ = same_bits_<unsigned long long>(nan_);
  const auto payload_ = (bits_ << 12 >> 32) * fractions_ >> 32;
  return (bits_ >> 48 & 0x8000) | Format_::infinity_ | fractions_ / 2 | payload_;
}

/// Rounds any number once.
template <class Format_, class T_>
KILN_DEVICE unsigned short round_to_half_(Rounding_ rounding_, T_ x_) {
  constexpr bool is_integer_ = static_cast<T_>(0.5) == static_cast<T_>(0);
  float odd_;
  if constexpr (is_integer_ && sizeof(T_) == sizeof(double)) {
    odd_ = to_odd_float_(integer_to_odd_<double>(x_));
  } else if constexpr (is_integer_) {
    odd_ = integer_to_odd_<float>(x_);
  } else if constexpr (sizeof(T_) > sizeof(float)) {
    if (x_ != x_) return narrow_nan_<Format_>(static_cast<double>(x_));
    odd_ = to_odd_float_(x_);
  } else {
    odd_ = x_;
  }
  const unsigned short nearest_ = Format_::narrow_(odd_);
  return nearest_ + correction_(rounding_, Format_::widen_(nearest_), odd_);
}

template <class Format_, class Word_>
KILN_DEVICE Word_ saturate_(Word_ bits_) {
  return Format_::min_(Format_::max_(bits_, Word_{0}), static_cast<Word_>(Format_::one_ * 0x10001));
}

template <class Format_, class Word_>
KILN_DEVICE Word_ add_by_swapping_(Word_* address_, Word_ addend_) {
  for (Word_ seen_ = 0;;) {
    const Word_ found_ = atomicCAS(address_, seen_, Format_::add_(seen_, addend_));
    if (found_ == seen_) return found_;
    seen_ = found_;
  }
}

}  // namespace kiln::dialect
