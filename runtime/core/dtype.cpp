#include "runtime/core/dtype.h"

#include <algorithm>
#include <array>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

struct Facts {
  std::size_t size;
  std::array<std::string_view, 3> names;  // The full name, the short one, and another in use.
};

constexpr std::array<Facts, 15> facts = {{
    {1, {"bool", "bool", "boolean"}},
    {1, {"int8", "i8", "s8"}},
    {2, {"int16", "i16", "short"}},
    {4, {"int32", "i32", "int"}},
    {8, {"int64", "i64", "long"}},
    {1, {"uint8", "u8", "byte"}},
    {2, {"uint16", "u16", "ushort"}},
    {4, {"uint32", "u32", "uint"}},
    {8, {"uint64", "u64", "ulong"}},
    {2, {"float16", "f16", "half"}},
    {2, {"bfloat16", "bf16", "bfloat"}},
    {4, {"float32", "f32", "float"}},
    {8, {"float64", "f64", "double"}},
    {1, {"float8_e4m3fn", "e4m3", "f8e4m3fn"}},
    {1, {"float8_e5m2", "e5m2", "f8e5m2"}},
}};

const Facts& facts_of(DType dtype) { return facts.at(static_cast<std::size_t>(dtype)); }

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).size; }
std::string_view name_of(DType dtype) { return facts_of(dtype).names[0]; }
std::string_view short_name(DType dtype) { return facts_of(dtype).names[1]; }

std::span<const DType> all_dtypes() {
  static constexpr auto all = [] {
    std::array<DType, facts.size()> dtypes{};
    for (std::size_t i = 0; i < dtypes.size(); ++i) dtypes[i] = static_cast<DType>(i);
    return dtypes;
  }();
  return all;
}

DType parse_dtype(std::string_view name) {
  std::string wanted = lower_case(name);
  if (wanted.starts_with("fp")) wanted.erase(1, 1);  // fp16 is f16.
  std::vector<std::string_view> valid;
  for (const DType dtype : all_dtypes()) {
    for (const std::string_view candidate : facts_of(dtype).names) {
      if (candidate == wanted) return dtype;
      valid.push_back(candidate);
    }
  }
  reject_unknown("dtype", name, valid);
}

Kind kind_of(DType dtype) {
  if (dtype == DType::boolean) return Kind::boolean;
  return dtype < DType::float16 ? Kind::integer : Kind::floating;
}

bool is_signed_integer(DType dtype) { return dtype >= DType::int8 && dtype <= DType::int64; }

int fraction_bits(DType dtype) {
  switch (dtype) {
    case DType::float8_e5m2: return 2;
    case DType::float8_e4m3fn: return 3;
    case DType::bfloat16: return 7;
    case DType::float16: return 10;
    case DType::float32: return 23;
    default: return 52;
  }
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_half(a) && is_half(b)) return DType::float32;
  if (is_float8(a) && is_float8(b)) return DType::bfloat16;
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;

  const auto [signed_type, unsigned_type] = std::minmax(a, b);
  if (size_of(signed_type) > size_of(unsigned_type)) return signed_type;
  switch (unsigned_type) {
    case DType::uint8: return DType::int16;
    case DType::uint16: return DType::int32;
    case DType::uint32: return DType::int64;
    default: reject("no dtype holds both uint64 and {}; cast one of them", name_of(signed_type));
  }
}

}  // namespace kiln
