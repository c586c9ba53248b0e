// <stdint.h> and <cstdint>. The 64-bit types are `long long`, as libcu++ and hipRTC make them.
#pragma once

#include <kiln/dialect/std/stddef.h>

#define KILN_INTEGERS(name_, Type_)    \
  using name_##_t = signed Type_;      \
  using u##name_##_t = unsigned Type_; \
  namespace std {                      \
  using ::name_##_t;                   \
  using ::u##name_##_t;                \
  }
#define KILN_WIDTH(bits_, Type_)         \
  KILN_INTEGERS(int##bits_, Type_)       \
  KILN_INTEGERS(int_least##bits_, Type_) \
  KILN_INTEGERS(int_fast##bits_, Type_)
KILN_WIDTH(8, char)
KILN_WIDTH(16, short)
KILN_WIDTH(32, int)
KILN_WIDTH(64, long long)
KILN_INTEGERS(intptr, long long)
KILN_INTEGERS(intmax, long long)
#undef KILN_INTEGERS
#undef KILN_WIDTH

#ifndef INT8_MAX
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define INT8_MIN (-INT8_MAX - 1)
#define INT16_MIN (-INT16_MAX - 1)
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MIN (-INT64_MAX - 1)
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define INT8_C(number_) number_
#define INT16_C(number_) number_
#define INT32_C(number_) number_
#define INT64_C(number_) number_##LL
#define UINT8_C(number_) number_
#define UINT16_C(number_) number_
#define UINT32_C(number_) number_##U
#define UINT64_C(number_) number_##ULL
#endif
