// A little of <algorithm>. The parentheses around min and max keep macros of those names away.
#pragma once

#include <kiln/dialect/std/utility.h>

namespace std {

template <class T_>
constexpr KILN_DEVICE const T_&(min)(const T_& a_, const T_& b_) {
  return b_ < a_ ? b_ : a_;
}

template <class T_>
constexpr KILN_DEVICE const T_&(max)(const T_& a_, const T_& b_) {
  return a_ < b_ ? b_ : a_;
}

template <class T_>
constexpr KILN_DEVICE const T_&(clamp)(const T_& x_, const T_& least_, const T_& most_) {
  return x_ < least_ ? least_ : most_ < x_ ? most_ : x_;
}

template <class T_>
constexpr KILN_DEVICE T_(min)(initializer_list<T_> all_) {
  T_ least_ = *all_.begin();
  for (const T_& x_ : all_) least_ = (std::min)(least_, x_);
  return least_;
}

template <class T_>
constexpr KILN_DEVICE T_(max)(initializer_list<T_> all_) {
  T_ most_ = *all_.begin();
  for (const T_& x_ : all_) most_ = (std::max)(most_, x_);
  return most_;
}

}  // namespace std
