#include "values.h"

#include <kiln/error.h>
#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace kiln::tool {
namespace {

double widen_float16(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return bits >= 0x8000 ? -size : size;
}

double widen_e4m3(std::uint8_t bits) {
  const int exponent = (bits >> 3) & 15;
  const int fraction = bits & 7;
  if (exponent == 15 && fraction == 7) return std::nan("");
  const double size =
      exponent == 0 ? std::ldexp(fraction, -9) : std::ldexp(8 + fraction, exponent - 10);
  return bits >= 0x80 ? -size : size;
}

}  // namespace

Values::Values(const Tensor& tensor)
    : dtype_(tensor.dtype()),
      shape_(tensor.shape()),
      bytes_(static_cast<std::size_t>(tensor.size()) * size_of(dtype_)) {
  tensor.read(bytes_);
}

template <class T>
T Values::load(std::int64_t index) const {
  T value;
  std::memcpy(&value, &bytes_.at(static_cast<std::size_t>(index) * sizeof value), sizeof value);
  return value;
}

double Values::operator[](std::int64_t index) const {
  switch (dtype_) {
    case DType::boolean:
    case DType::uint8: return load<std::uint8_t>(index);
    case DType::uint16: return load<std::uint16_t>(index);
    case DType::uint32: return load<std::uint32_t>(index);
    case DType::uint64: return static_cast<double>(load<std::uint64_t>(index));
    case DType::int8: return load<std::int8_t>(index);
    case DType::int16: return load<std::int16_t>(index);
    case DType::int32: return load<std::int32_t>(index);
    case DType::int64: return static_cast<double>(load<std::int64_t>(index));
    case DType::float8_e4m3fn: return widen_e4m3(load<std::uint8_t>(index));
    case DType::float8_e5m2:
      return widen_float16(static_cast<std::uint16_t>(load<std::uint8_t>(index) << 8));
    case DType::float16: return widen_float16(load<std::uint16_t>(index));
    case DType::bfloat16:
      return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(index)} << 16);
    case DType::float32: return load<float>(index);
    case DType::float64: break;
  }
  return load<double>(index);
}

bool Values::holds(std::int64_t index, double expected, double slack) const {
  const double found = (*this)[index];
  if (found == expected || (std::isnan(found) && std::isnan(expected))) return true;
  const auto within = [&](double relative, double least, double most) {
    if (std::isinf(found)) return std::abs(expected) > most && (found > 0) == (expected > 0);
    return std::isfinite(expected) &&
           std::abs(found - expected) <= relative * std::abs(expected) + least + slack;
  };
  const auto saturated = [&](double relative, double least, double most) {
    return std::abs(expected) >= most ? found == std::copysign(most, expected)
                                      : within(relative, least, HUGE_VAL);
  };
  switch (dtype_) {
    case DType::float8_e4m3fn: return saturated(0x1p-3, 0x1p-9, 448);
    case DType::float8_e5m2: return saturated(0x1p-2, 0x1p-16, 57344);
    case DType::float16: return within(0x1p-10, 0x1p-24, 65504);
    case DType::bfloat16: return within(0x1p-7, 0x1p-126, 0x1.fep127);
    case DType::float32: return within(0x1p-19, 0x1p-126, 0x1.fffffep127);
    case DType::float64: return within(0x1p-48, 0x1p-1022, HUGE_VAL);
    default: return false;
  }
}

void Values::require_close_to(const Values& expected) const {
  if (bytes_ == expected.bytes_) return;
  // They differ where terms cancel, by an amount that goes with the typical size.
  std::vector<double> sizes = {0};
  for (std::int64_t at = 0; at < size(); at += size() / 256 + 1) {
    if (std::isfinite(expected[at])) sizes.push_back(std::abs(expected[at]));
  }
  std::ranges::sort(sizes);
  for (std::int64_t at = 0; at < size(); ++at) {
    if (!holds(at, expected[at], 1e-4 * sizes[sizes.size() * 9 / 10]))
      throw Error(ErrorKind::device, fmt::format("element {} of the output is {}, not {}", at,
                                                 (*this)[at], expected[at]));
  }
}

}  // namespace kiln::tool
