#include "runtime/request/random.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <future>
#include <numbers>

#include "runtime/core/parallel.h"
#include "runtime/core/scalar.h"

namespace kiln::request {
namespace {

/// SplitMix64's output for a position in its sequence.
std::uint64_t scramble(std::uint64_t position) {
  std::uint64_t bits = (position + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

__int128_t widen(const Scalar& integer) {
  return std::visit([](auto value) { return static_cast<__int128_t>(value); }, integer.value());
}

}  // namespace

Random::Random(const Field& settings, DType dtype) : dtype_(dtype) {
  settings.allow_keys({"seed", "low", "high"});
  if (const auto seed = settings.find("seed"))
    seed_ = scramble(static_cast<std::uint64_t>(seed->integer()));
  const auto low = settings.find("low");
  const auto high = settings.find("high");
  bounded_ = low || high || !is_float(dtype);
  if (!is_float(dtype)) high_ = dtype == DType::boolean ? 2 : 100;
  if (low) low_ = low->number();
  if (high) high_ = high->number();

  const bool valid =
      is_float(dtype)
          ? to_double(low_) < to_double(high_) && std::isfinite(to_double(high_) - to_double(low_))
          : fits(low_, dtype) && as_integer(high_) && widen(low_) < widen(high_) &&
                widen(high_) <= widen(highest(dtype)) + 1;
  if (!valid)
    settings.reject("[{}, {}) is not a range of {}", to_string(low_), to_string(high_),
                    name_of(dtype));
}

std::uint64_t Random::element(std::uint64_t index) const {
  const std::uint64_t bits = scramble(seed_ + index);
  if (!is_float(dtype_)) {
    const auto range = static_cast<__uint128_t>(widen(high_) - widen(low_));
    return static_cast<std::uint64_t>(widen(low_)) + static_cast<std::uint64_t>(range * bits >> 64);
  }
  if (bounded_)
    return encode(
        std::lerp(to_double(low_), to_double(high_), static_cast<double>(bits >> 11) * 0x1p-53),
        dtype_);
  // Box and Muller's transform of the word's two halves.
  const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 32) + 1) * 0x1p-32F));
  const float angle = static_cast<float>(bits & 0xffffffff) * 0x1p-31F * std::numbers::pi_v<float>;
  return encode(radius * std::cos(angle), dtype_);
}

void Random::fill(std::span<std::byte> elements, std::uint64_t first) const {
  const std::size_t size = size_of(dtype_);
  const std::size_t count = elements.size() / size;
  const std::size_t share = std::max<std::size_t>(count / core_count() + 1, 1 << 16);
  std::vector<std::future<void>> parts;
  for (std::size_t begin = 0; begin < count; begin += share) {
    parts.push_back(
        std::async(count > share ? std::launch::async : std::launch::deferred, [=, this] {
          for (std::size_t i = begin; i < std::min(begin + share, count); ++i) {
            const std::uint64_t bits = element(first + i);
            std::memcpy(&elements[i * size], &bits, size);
          }
        }));
  }
  for (std::future<void>& part : parts) part.get();
}

}  // namespace kiln::request
