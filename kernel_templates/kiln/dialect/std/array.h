// <array>, with at least one element.
#pragma once

#include <kiln/dialect/std/utility.h>

namespace std {

template <class T_, size_t N_>
struct array {
  using value_type = T_;
  using size_type = size_t;
  using iterator = T_*;
  using const_iterator = const T_*;

  T_ items_[N_];

// NOLINTBEGIN(bugprone-macro-parentheses)
#define KILN_ACCESS(const_)                                                                    \
  constexpr KILN_DEVICE const_ T_& operator[](size_t index_) const_ { return items_[index_]; } \
  constexpr KILN_DEVICE const_ T_& front() const_ { return items_[0]; }                        \
  constexpr KILN_DEVICE const_ T_& back() const_ { return items_[N_ - 1]; }                    \
  constexpr KILN_DEVICE const_ T_* data() const_ { return items_; }                            \
  constexpr KILN_DEVICE const_ T_* begin() const_ { return items_; }                           \
  constexpr KILN_DEVICE const_ T_* end() const_ { return items_ + N_; }
  KILN_ACCESS()
  KILN_ACCESS(const)
#undef KILN_ACCESS
  // NOLINTEND(bugprone-macro-parentheses)

  constexpr KILN_DEVICE size_t size() const { return N_; }
  constexpr KILN_DEVICE bool empty() const { return false; }
  constexpr KILN_DEVICE void fill(const T_& with_) {
    for (T_& item_ : items_) item_ = with_;
  }
};

}  // namespace std
