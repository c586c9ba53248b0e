// The floating type in which a mathematical function of some numbers is computed.
#pragma once

namespace kiln::dialect {

template <class T_>
struct Kind_ {
  enum : bool { is_class_ = __is_class(T_) || __is_union(T_) };
};

template <class T_, bool = Kind_<T_>::is_class_>
struct RealOf_ {
  using Type_ = double;
};

template <class T_>
struct RealOf_<T_, true> {};

template <class T_>
struct RealOf_<T_*, false> {};

template <>
struct RealOf_<float> {
  using Type_ = float;
};

/// float if all are, and otherwise double. A class or a pointer among them is no match.
template <class... Ts_>
using Real_ = decltype((typename RealOf_<Ts_>::Type_() + ...));

}  // namespace kiln::dialect
