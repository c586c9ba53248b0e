// The few type traits and utilities that kernels need, since they include no standard header.
#pragma once

#include <kiln/platform.h>

namespace kiln {

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
constexpr bool is_bool = is_same<T, bool>;
template <class T>
constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;
template <class T>
constexpr bool is_float8 = is_same<T, e4m3> || is_same<T, e5m2>;
template <class T>
constexpr bool is_float = is_same<T, f32> || is_same<T, f64>;
template <class T>
constexpr bool is_signed_integer =
    is_same<T, i8> || is_same<T, i16> || is_same<T, i32> || is_same<T, i64>;

template <class T>
constexpr T largest_integer = static_cast<T>(~u64{0} >>
                                             (64 - 8 * sizeof(T) + is_signed_integer<T>));
template <class T>
constexpr T smallest_integer = static_cast<T>(~largest_integer<T>);

template <class T>
KILN_DEVICE constexpr T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
KILN_DEVICE constexpr T greatest(T a, T b) {
  return a < b ? b : a;
}

}  // namespace kiln
