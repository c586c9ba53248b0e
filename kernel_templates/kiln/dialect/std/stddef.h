// <stddef.h> and <cstddef>.
#pragma once

#include <kiln/dialect/builtins.h>

// libcu++'s is not a constant expression.
#undef offsetof
#if defined(KILN_NVRTC)
#define offsetof(Type_, member_) \
  static_cast<::size_t>(__INTADDR__(&static_cast<Type_*>(0)->member_))
#else
#define offsetof(Type_, member_) __builtin_offsetof(Type_, member_)
#endif

namespace std {

using ::ptrdiff_t;
using ::size_t;
using nullptr_t = decltype(nullptr);
enum class byte : unsigned char {};

}  // namespace std
