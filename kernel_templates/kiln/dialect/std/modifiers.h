// The traits of <type_traits> that make one type from another.
#pragma once

#include <kiln/dialect/std/stddef.h>

// clang-format off
namespace std {

template <class T_> struct type_identity { using type = T_; };
template <class...> using void_t = void;

template <bool If_, class Then_, class Else_> struct conditional : type_identity<Then_> {};
template <class Then_, class Else_>
struct conditional<false, Then_, Else_> : type_identity<Else_> {};
template <bool If_, class Then_, class Else_>
using conditional_t = typename conditional<If_, Then_, Else_>::type;

#define KILN_MODIFIER(name_, ...)                                         \
  template <class T_> struct name_ : type_identity<__VA_ARGS__> {};       \
  template <class T_> using name_##_t = typename name_<T_>::type;
#define KILN_CASE(name_, From_, ...) \
  template <class T_> struct name_<From_> : type_identity<__VA_ARGS__> {};

KILN_MODIFIER(remove_const, T_) KILN_CASE(remove_const, const T_, T_)
KILN_MODIFIER(remove_volatile, T_) KILN_CASE(remove_volatile, volatile T_, T_)
KILN_MODIFIER(remove_cv, remove_const_t<remove_volatile_t<T_>>)
KILN_MODIFIER(remove_reference, T_)
KILN_CASE(remove_reference, T_&, T_) KILN_CASE(remove_reference, T_&&, T_)
KILN_MODIFIER(remove_cvref, remove_cv_t<remove_reference_t<T_>>)
KILN_MODIFIER(remove_pointer, T_) KILN_CASE(remove_pointer, T_*, T_)
KILN_CASE(remove_pointer, T_* const, T_) KILN_CASE(remove_pointer, T_* __restrict__, T_)
KILN_MODIFIER(remove_extent, T_) KILN_CASE(remove_extent, T_[], T_)
template <class T_, size_t N_> struct remove_extent<T_[N_]> : type_identity<T_> {};
KILN_MODIFIER(add_const, const T_)
KILN_MODIFIER(add_pointer, remove_reference_t<T_>*)
KILN_MODIFIER(add_lvalue_reference, T_&)
KILN_MODIFIER(add_rvalue_reference, T_&&)
KILN_MODIFIER(underlying_type, __underlying_type(T_))

template <class T_> __device__ T_&& declval() noexcept;

// A parameter's type decays.
template <class Function_> struct Parameter_ : type_identity<void> {};
template <class T_> struct Parameter_<void(T_)> : type_identity<T_> {};
KILN_MODIFIER(decay, typename Parameter_<void(remove_reference_t<T_>)>::type)
template <> struct decay<void> : type_identity<void> {};

template <class T_> struct Signs_;
#define KILN_SIGNS(T_)                                                                         \
  template <>                                                                                  \
  struct Signs_<signed T_> { using Signed_ = signed T_; using Unsigned_ = unsigned T_; };      \
  template <> struct Signs_<unsigned T_> : Signs_<signed T_> {};
KILN_SIGNS(char) KILN_SIGNS(short) KILN_SIGNS(int) KILN_SIGNS(long) KILN_SIGNS(long long)
template <> struct Signs_<char> : Signs_<signed char> {};
KILN_MODIFIER(make_signed, typename Signs_<T_>::Signed_)
KILN_CASE(make_signed, const T_, const make_signed_t<T_>)
KILN_MODIFIER(make_unsigned, typename Signs_<T_>::Unsigned_)
KILN_CASE(make_unsigned, const T_, const make_unsigned_t<T_>)

#undef KILN_MODIFIER
#undef KILN_CASE
#undef KILN_SIGNS

template <class First_, class... Rest_> struct common_type : decay<First_> {};
template <class First_, class Second_, class... Rest_>
struct common_type<First_, Second_, Rest_...>
    : common_type<decltype(false ? declval<First_>() : declval<Second_>()), Rest_...> {};
template <class... Ts_> using common_type_t = typename common_type<Ts_...>::type;

}  // namespace std
// clang-format on
