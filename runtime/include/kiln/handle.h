#pragma once

#include <initializer_list>
#include <memory>
#include <span>

namespace kiln {

namespace detail {

struct HandleAccess;

/// Shared ownership of an opaque state. Copies of a handle name the same thing, may be used from
/// any thread, and may outlive the Runtime that made them.
template <class State>
class Handle {
 public:
  /// False for a handle that was default-constructed or moved from.
  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  friend HandleAccess;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// A parameter that takes `{a, b}` as well as a vector, an array or a span. It owns nothing.
template <class T>
class List : public std::span<const T> {
 public:
  using std::span<const T>::span;
  List(std::initializer_list<T> items) : std::span<const T>(items.begin(), items.size()) {}
};

}  // namespace kiln
