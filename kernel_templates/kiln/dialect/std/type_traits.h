// <type_traits>.
#pragma once

#include <kiln/dialect/std/modifiers.h>

// clang-format off
namespace std {

#define KILN_TRAIT(name_, ...) template <class T_> struct name_ : bool_constant<(__VA_ARGS__)> {};

// Before ROCm 7, hipRTC has these built in.
#if !defined(__HIPCC_RTC__) || HIP_VERSION_MAJOR >= 7

template <class T_, T_ Value_>
struct integral_constant {
  using value_type = T_;
  using type = integral_constant;
  static constexpr T_ value = Value_;

  constexpr KILN_DEVICE operator T_() const { return Value_; }
  constexpr KILN_DEVICE T_ operator()() const { return Value_; }
};
template <bool Value_> using bool_constant = integral_constant<bool, Value_>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <bool If_, class T_ = void> struct enable_if {};
template <class T_> struct enable_if<true, T_> { using type = T_; };

template <class A_, class B_> struct is_same : false_type {};
template <class T_> struct is_same<T_, T_> : true_type {};

template <class T_, class... Ts_>
constexpr bool is_among_ = (is_same<remove_cv_t<T_>, Ts_>::value || ...);

KILN_TRAIT(is_integral, is_among_<T_, bool, char, signed char, unsigned char, wchar_t, char16_t,
                                  char32_t, short, unsigned short, int, unsigned, long,
                                  unsigned long, long long, unsigned long long>)
KILN_TRAIT(is_floating_point, is_among_<T_, float, double, long double>)
KILN_TRAIT(is_arithmetic, is_integral<T_>::value || is_floating_point<T_>::value)
KILN_TRAIT(is_signed, is_floating_point<T_>::value ||
                          is_among_<T_, signed char, short, int, long, long long, wchar_t> ||
                          (is_among_<T_, char> && static_cast<char>(-1) < 1))
KILN_TRAIT(is_scalar, is_arithmetic<T_>::value || __is_enum(T_) || is_among_<T_, nullptr_t> ||
                          !is_same<remove_pointer_t<T_>, T_>::value)

template <class T_> __device__ void accept_(T_);
template <class From_, class To_, class = void>
struct is_convertible : bool_constant<is_among_<From_, void> && is_among_<To_, void>> {};
template <class From_, class To_>
struct is_convertible<From_, To_, decltype(accept_<To_>(declval<From_>()))> : true_type {};

#endif

template <bool If_, class T_ = void> using enable_if_t = typename enable_if<If_, T_>::type;

KILN_TRAIT(is_void, is_same<remove_cv_t<T_>, void>::value)
KILN_TRAIT(is_const, !is_same<remove_const_t<T_>, T_>::value)
KILN_TRAIT(is_volatile, !is_same<remove_volatile_t<T_>, T_>::value)
KILN_TRAIT(is_pointer, !is_same<remove_pointer_t<T_>, T_>::value)
KILN_TRAIT(is_array, !is_same<remove_extent_t<T_>, T_>::value)
KILN_TRAIT(is_reference, !is_same<remove_reference_t<T_>, T_>::value)
KILN_TRAIT(is_lvalue_reference, false)
template <class T_> struct is_lvalue_reference<T_&> : true_type {};
KILN_TRAIT(is_rvalue_reference, false)
template <class T_> struct is_rvalue_reference<T_&&> : true_type {};
KILN_TRAIT(is_unsigned, is_integral<T_>::value && !is_signed<T_>::value)
KILN_TRAIT(is_class, __is_class(T_))
KILN_TRAIT(is_empty, __is_empty(T_))
KILN_TRAIT(is_enum, __is_enum(T_))
KILN_TRAIT(is_union, __is_union(T_))
KILN_TRAIT(is_standard_layout, __is_standard_layout(T_))
KILN_TRAIT(is_trivial, __is_trivial(T_))
KILN_TRAIT(is_trivially_copyable, __is_trivially_copyable(T_))
#undef KILN_TRAIT

template <class Base_, class T_> struct is_base_of : bool_constant<__is_base_of(Base_, T_)> {};
template <class T_, class... Ts_>
struct is_constructible : bool_constant<__is_constructible(T_, Ts_...)> {};
template <class T_> struct alignment_of : integral_constant<size_t, alignof(T_)> {};

template <class T_> struct negation : bool_constant<!T_::value> {};
template <class... Ts_> struct conjunction : true_type {};
template <class T_, class... Ts_>
struct conjunction<T_, Ts_...> : conditional_t<bool(T_::value), conjunction<Ts_...>, false_type> {};
template <class... Ts_> struct disjunction : false_type {};
template <class T_, class... Ts_>
struct disjunction<T_, Ts_...> : conditional_t<bool(T_::value), true_type, disjunction<Ts_...>> {};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KILN_V(name_) template <class T_> constexpr auto name_##_v = name_<T_>::value;
KILN_V(alignment_of) KILN_V(is_arithmetic) KILN_V(is_array) KILN_V(is_class) KILN_V(is_const)
KILN_V(is_empty) KILN_V(is_enum) KILN_V(is_floating_point) KILN_V(is_integral)
KILN_V(is_lvalue_reference) KILN_V(is_pointer) KILN_V(is_reference) KILN_V(is_rvalue_reference)
KILN_V(is_scalar) KILN_V(is_signed) KILN_V(is_standard_layout) KILN_V(is_trivial)
KILN_V(is_trivially_copyable) KILN_V(is_union) KILN_V(is_unsigned) KILN_V(is_void)
KILN_V(is_volatile) KILN_V(negation)
#undef KILN_V

template <class A_, class B_> constexpr bool is_same_v = is_same<A_, B_>::value;
template <class A_, class B_> constexpr bool is_base_of_v = is_base_of<A_, B_>::value;
template <class A_, class B_> constexpr bool is_convertible_v = is_convertible<A_, B_>::value;
template <class T_, class... Ts_>
constexpr bool is_constructible_v = is_constructible<T_, Ts_...>::value;
template <class... Ts_> constexpr bool conjunction_v = conjunction<Ts_...>::value;
template <class... Ts_> constexpr bool disjunction_v = disjunction<Ts_...>::value;

}  // namespace std
// clang-format on
