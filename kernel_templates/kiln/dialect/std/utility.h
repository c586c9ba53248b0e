// <utility>.
#pragma once

#include <kiln/dialect/std/initializer_list.h>
#include <kiln/dialect/std/modifiers.h>

namespace std {

// NVRTC has these two built in.
#if !defined(KILN_NVRTC)
template <class T_>
constexpr remove_reference_t<T_>&& move(T_&& x_) noexcept {
  return static_cast<remove_reference_t<T_>&&>(x_);
}
template <class T_>
constexpr T_&& forward(remove_reference_t<T_>& x_) noexcept {
  return static_cast<T_&&>(x_);
}
#endif

template <class T_, class From_ = T_>
constexpr KILN_DEVICE T_ exchange(T_& x_, From_&& next_) {
  T_ old_ = static_cast<T_&&>(x_);
  x_ = static_cast<From_&&>(next_);
  return old_;
}

template <class T_>
constexpr KILN_DEVICE void swap(T_& a_, T_& b_) {
  b_ = std::exchange(a_, static_cast<T_&&>(b_));
}

template <class First_, class Second_>
struct pair {
  using first_type = First_;
  using second_type = Second_;

  First_ first{};
  Second_ second{};

  pair() = default;
  constexpr KILN_DEVICE pair(const First_& a_, const Second_& b_) : first(a_), second(b_) {}
  template <class A_, class B_>
  constexpr KILN_DEVICE pair(const pair<A_, B_>& other_)
      : first(other_.first), second(other_.second) {}

  friend constexpr KILN_DEVICE bool operator==(const pair& a_, const pair& b_) {
    return a_.first == b_.first && a_.second == b_.second;
  }
  friend constexpr KILN_DEVICE bool operator<(const pair& a_, const pair& b_) {
    return a_.first < b_.first || (!(b_.first < a_.first) && a_.second < b_.second);
  }
  friend constexpr KILN_DEVICE bool operator!=(const pair& a_, const pair& b_) {
    return !(a_ == b_);
  }
  friend constexpr KILN_DEVICE bool operator>(const pair& a_, const pair& b_) { return b_ < a_; }
};

template <class First_, class Second_>
constexpr KILN_DEVICE pair<First_, Second_> make_pair(First_ a_, Second_ b_) {
  return {a_, b_};
}

template <class T_, T_... Values_>
struct integer_sequence {
  using value_type = T_;
  static constexpr KILN_DEVICE size_t size() { return sizeof...(Values_); }
};

/// Doubles a sequence at each step, so that a long one does not recurse deeply.
template <class T_, size_t N_>
struct Counting_ {
  template <T_... Half_>
  static __device__
      conditional_t<N_ % 2 == 0, integer_sequence<T_, Half_..., T_(N_ / 2 + Half_)...>,
                    integer_sequence<T_, Half_..., T_(N_ / 2 + Half_)..., T_(N_ - 1)>>
          doubled_(integer_sequence<T_, Half_...>);
  using type = decltype(doubled_(typename Counting_<T_, N_ / 2>::type()));
};
template <class T_>
struct Counting_<T_, 0> : type_identity<integer_sequence<T_>> {};

template <class T_, T_ N_>
using make_integer_sequence = typename Counting_<T_, N_>::type;
template <size_t... Values_>
using index_sequence = integer_sequence<size_t, Values_...>;
template <size_t N_>
using make_index_sequence = make_integer_sequence<size_t, N_>;
template <class... Ts_>
using index_sequence_for = make_index_sequence<sizeof...(Ts_)>;

}  // namespace std
