#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace kiln {

/// An extent or a position that has a name and a range, and gets its value at each launch. It
/// stands wherever a graph takes an integer: in a shape, in strides, and in an attribute.
/// Graph::length makes one.
class Length {
 public:
  /// A marker, far below any extent or position. It is not the value.
  operator std::int64_t() const { return marker_; }

 private:
  friend class Graph;
  explicit Length(std::int64_t marker) : marker_(marker) {}

  std::int64_t marker_;
};

/// A value for each name.
using Lengths = std::map<std::string, std::int64_t, std::less<>>;

namespace detail {
template <class A, class B>
concept AnyLength = std::same_as<A, Length> || std::same_as<B, Length>;
}

// A length has no value to compute with. Graph::length takes arithmetic as text.
// clang-format off
void operator-(Length) = delete;
template <class A, class B> requires detail::AnyLength<A, B> void operator+(A, B) = delete;
template <class A, class B> requires detail::AnyLength<A, B> void operator-(A, B) = delete;
template <class A, class B> requires detail::AnyLength<A, B> void operator*(A, B) = delete;
template <class A, class B> requires detail::AnyLength<A, B> void operator/(A, B) = delete;
// clang-format on

}  // namespace kiln
