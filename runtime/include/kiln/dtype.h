#pragma once

#include <kiln/export.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace kiln {

enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  float8_e4m3fn,
  float8_e5m2,
};

KILN_API std::size_t size_of(DType dtype);
KILN_API std::string_view name_of(DType dtype);

/// Takes a dtype's name or a short form (`f32`, `half`), in any letter case.
KILN_API DType parse_dtype(std::string_view name);

/// The dtype of a C++ arithmetic type.
template <class T>
requires(std::is_arithmetic_v<T> && sizeof(T) <= 8) constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    const DType narrowest = std::is_signed_v<T> ? DType::int8 : DType::uint8;
    return static_cast<DType>(static_cast<int>(narrowest) + std::countr_zero(sizeof(T)));
  }
}

}  // namespace kiln
