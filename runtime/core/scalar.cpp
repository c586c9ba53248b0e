#include "runtime/core/scalar.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/core/error.h"

namespace kiln {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// The binary format of a float of 8 or 16 bits.
class NarrowFormat {
 public:
  explicit NarrowFormat(DType dtype)
      : sign_bit_(std::uint64_t{1} << (8 * size_of(dtype) - 1)),
        fraction_bits_(fraction_bits(dtype)),
        bias_(static_cast<int>(sign_bit_ >> (fraction_bits_ + 1)) - 1),
        has_infinity_(dtype != DType::float8_e4m3fn),
        saturates_(is_float8(dtype)),
        largest_(sign_bit_ - 1 - (has_infinity_ ? std::uint64_t{1} << fraction_bits_ : 1)) {}

  std::uint64_t encode(double value) const {
    if (std::isnan(value)) return sign_bit_ - 1;
    const std::uint64_t sign = std::signbit(value) ? sign_bit_ : 0;
    if (std::isinf(value)) return sign | (largest_ + (has_infinity_ ? 1 : 0));
    const int exponent = std::max(std::ilogb(value), 1 - bias_);
    // The significand's leading 1, and any carry from rounding, add themselves to the exponent.
    const auto significand = std::llrint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
    const auto bits =
        (static_cast<std::int64_t>(exponent + bias_ - 1) << fraction_bits_) + significand;
    return sign | std::min(static_cast<std::uint64_t>(bits), largest_ + (saturates_ ? 0 : 1));
  }

  double decode(std::uint64_t bits) const {
    const double sign = (bits & sign_bit_) != 0 ? -1 : 1;
    bits &= sign_bit_ - 1;
    if (bits > largest_)
      return has_infinity_ && bits == largest_ + 1 ? sign * infinity : std::nan("");
    const int field = std::max(static_cast<int>(bits >> fraction_bits_), 1);
    const auto significand = bits - (static_cast<std::uint64_t>(field - 1) << fraction_bits_);
    return sign * std::ldexp(static_cast<double>(significand), field - bias_ - fraction_bits_);
  }

 private:
  std::uint64_t sign_bit_;
  int fraction_bits_;
  int bias_;
  bool has_infinity_;
  bool saturates_;
  /// The bits of the largest finite number. Any infinity is next.
  std::uint64_t largest_;
};

template <class T>
T convert(const Scalar& number) {
  return std::visit([](auto value) { return static_cast<T>(value); }, number.value());
}

int unused_bits(DType dtype) { return static_cast<int>(64 - 8 * size_of(dtype)); }

}  // namespace

Kind kind_of(const Scalar& number) {
  if (std::holds_alternative<bool>(number.value())) return Kind::boolean;
  return std::holds_alternative<double>(number.value()) ? Kind::floating : Kind::integer;
}

DType default_dtype(Kind kind) {
  if (kind == Kind::boolean) return DType::boolean;
  return kind == Kind::integer ? DType::int64 : DType::float32;
}

double to_double(const Scalar& number) { return convert<double>(number); }

std::string to_string(const Scalar& number) {
  return std::visit([](auto value) { return fmt::format("{}", value); }, number.value());
}

std::optional<Scalar> as_integer(const Scalar& number) {
  if (kind_of(number) == Kind::integer) return number;
  // Past 2^53 a double may be the rounding of some other integer.
  const double value = to_double(number);
  if (value != std::trunc(value) || std::abs(value) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(value);
}

bool fits(const Scalar& number, DType dtype) {
  if (is_float(dtype)) return true;
  const std::optional<Scalar> integer = as_integer(number);
  if (!integer) return false;
  if (to_double(*integer) < 0)
    return convert<std::int64_t>(*integer) >= convert<std::int64_t>(lowest(dtype));
  return convert<std::uint64_t>(*integer) <= convert<std::uint64_t>(highest(dtype));
}

Scalar lowest(DType dtype) {
  if (is_float(dtype)) return -infinity;
  return is_signed_integer(dtype) ? std::numeric_limits<std::int64_t>::min() >> unused_bits(dtype)
                                  : 0;
}

Scalar highest(DType dtype) {
  if (is_float(dtype)) return infinity;
  if (dtype == DType::boolean) return 1;
  return ~std::uint64_t{0} >> (unused_bits(dtype) + (is_signed_integer(dtype) ? 1 : 0));
}

std::uint64_t encode(const Scalar& number, DType dtype) {
  switch (dtype) {
    case DType::boolean: return convert<bool>(number) ? 1 : 0;
    case DType::float8_e4m3fn:
    case DType::float8_e5m2:
    case DType::float16:
    case DType::bfloat16: return NarrowFormat(dtype).encode(to_double(number));
    case DType::float32: return std::bit_cast<std::uint32_t>(convert<float>(number));
    case DType::float64: return std::bit_cast<std::uint64_t>(to_double(number));
    default: break;
  }
  const std::optional<Scalar> integer = as_integer(number);
  if (!integer)
    reject("{} is not an exact integer, as {} needs", to_string(number), name_of(dtype));
  return convert<std::uint64_t>(*integer) << unused_bits(dtype) >> unused_bits(dtype);
}

std::uint64_t encode_checked(const Scalar& number, DType dtype) {
  if (!fits(number, dtype))
    reject("the number {} does not fit {}", to_string(number), name_of(dtype));
  return encode(number, dtype);
}

Scalar decode(std::uint64_t bits, DType dtype) {
  switch (dtype) {
    case DType::boolean: return bits != 0;
    case DType::float8_e4m3fn:
    case DType::float8_e5m2:
    case DType::float16:
    case DType::bfloat16: return NarrowFormat(dtype).decode(bits);
    case DType::float32: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case DType::float64: return std::bit_cast<double>(bits);
    default: break;
  }
  if (!is_signed_integer(dtype)) return bits;
  return static_cast<std::int64_t>(bits << unused_bits(dtype)) >> unused_bits(dtype);
}

}  // namespace kiln
