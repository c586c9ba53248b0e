// <initializer_list>, with the layout that the compilers expect. NVRTC has it built in.
#pragma once

#include <kiln/dialect/std/stddef.h>

#if !defined(KILN_NVRTC)

namespace std {

template <class T_>
class initializer_list {
 public:
  using value_type = T_;

  constexpr initializer_list() = default;

  constexpr size_t size() const { return size_; }
  constexpr const T_* begin() const { return first_; }
  constexpr const T_* end() const { return first_ + size_; }

 private:
  const T_* first_ = nullptr;
  size_t size_ = 0;
};

}  // namespace std

#endif
