// Fills, random numbers and dropout.

#include <array>
#include <cmath>
#include <numbers>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

constexpr std::uint32_t seed = 12;

/// A word of the stream that Philox4x32-10 makes from the seed.
std::uint64_t philox_word(Index index) {
  std::array<std::uint32_t, 4> block = {static_cast<std::uint32_t>(index / 4)};
  std::array<std::uint32_t, 2> key = {seed};
  for (int round = 0; round < 10; ++round, key[0] += 0x9E3779B9, key[1] += 0xBB67AE85) {
    const std::uint64_t first = block[0] * std::uint64_t{0xD2511F53};
    const std::uint64_t second = block[2] * std::uint64_t{0xCD9E8D57};
    block = {static_cast<std::uint32_t>(second >> 32) ^ block[1] ^ key[0],
             static_cast<std::uint32_t>(second),
             static_cast<std::uint32_t>(first >> 32) ^ block[3] ^ key[1],
             static_cast<std::uint32_t>(first)};
  }
  return block[index % 4];
}

double uniform_at(Index i, bool wide) {
  return wide ? std::ldexp((philox_word(2 * i + 1) << 32 | philox_word(2 * i)) >> 11, -53)
              : std::ldexp(philox_word(i) >> 8, -24);
}

double normal_at(Index i, bool wide) {
  const Index even = i - i % 2;
  const double unit = wide ? 1 - uniform_at(even, true)
                           : static_cast<float>(philox_word(even)) * 0x1p-32F + 0x1p-33F;
  const double angle = 2 * std::numbers::pi *
                       (wide ? uniform_at(even + 1, true) : std::ldexp(philox_word(even + 1), -32));
  return std::sqrt(-2 * std::log(unit)) * (i == even ? std::cos(angle) : std::sin(angle));
}

}  // namespace

Cases fill_cases(DType dtype) {
  constexpr Index rows = 50;
  constexpr Index columns = 75;
  const bool wide = dtype == DType::float64;
  const auto filled = [&](const char* op, Json attrs, auto each) {
    attrs.update({{"shape", {rows, columns}}, {"dtype", name_of(dtype)}});
    return Case{
        op, {}, attrs, [=](const Vectors&) { return Vectors{tabulate(rows * columns, each)}; }};
  };
  const Json seeded = {{"seed", seed}};
  const auto dropout = [](const Vectors& x) {
    const Vector mask =
        tabulate(rows * columns, [](Index i) { return uniform_at(i, false) >= 0.5; });
    return Vectors{tabulate(rows * columns, [&](Index i) { return 2 * mask[i] * x[0][i]; }), mask};
  };
  return {
      filled("full", {{"value", 1}}, [](Index) { return 1; }),
      filled("diagonal_fill", {{"value", 1}}, [](Index i) { return i / columns == i % columns; }),
      {"arange",
       {},
       {{"start", 3}, {"stop", 103}, {"step", 2}, {"dtype", name_of(dtype)}},
       by_element(50, [](const Vectors&, Index i) { return 3 + 2 * i; })},
      filled("random_int", seeded, [](Index i) { return philox_word(i) >> 31; }),
      filled("random_uniform", seeded, [=](Index i) { return uniform_at(i, wide); }),
      filled("random_normal", seeded, [=](Index i) { return normal_at(i, wide); }),
      filled("random_xavier", seeded,
             [=](Index i) { return (2 * uniform_at(i, wide) - 1) * std::sqrt(3.0 / columns); }),
      filled("random_msra", seeded,
             [=](Index i) { return normal_at(i, wide) * std::sqrt(2.0 / rows); }),
      {"dropout", {some(dtype, {rows, columns})}, seeded, dropout},
  };
}

}  // namespace kiln::tool::conformance
