// Facts about dtypes, and their promotion.
#pragma once

#include <kiln/dtype.h>

#include <span>
#include <string_view>

namespace kiln {

/// In the order of promotion.
enum class Kind { boolean, integer, floating };

std::span<const DType> all_dtypes();
Kind kind_of(DType dtype);
bool is_signed_integer(DType dtype);
/// Of a float's significand, without its leading 1.
int fraction_bits(DType dtype);

inline bool is_float(DType dtype) { return kind_of(dtype) == Kind::floating; }
inline bool is_half(DType dtype) { return dtype == DType::float16 || dtype == DType::bfloat16; }
inline bool is_float8(DType dtype) {
  return dtype == DType::float8_e4m3fn || dtype == DType::float8_e5m2;
}

/// What arithmetic on this dtype is done in. There is none on a float8, which is always rounded.
inline DType compute_type(DType dtype) { return is_half(dtype) ? DType::float32 : dtype; }
/// Registers have 32 bits, and a narrower integer would be extended again at every step.
inline DType accumulator_type(DType dtype) {
  if (is_float8(dtype)) return DType::float32;
  return kind_of(dtype) == Kind::integer && size_of(dtype) < 4 ? DType::int32 : compute_type(dtype);
}
/// What a float function of it yields.
inline DType as_float(DType dtype) { return is_float(dtype) ? dtype : DType::float32; }

/// The type's name in device code.
std::string_view short_name(DType dtype);

/// The dtype of a result from two tensors. Throws for uint64 with a signed integer.
DType promote(DType a, DType b);

}  // namespace kiln
