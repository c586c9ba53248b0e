// Attention with every option, for many queries and for one.

#include <cmath>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

constexpr Index batch = 2;
constexpr Index heads = 2;
constexpr Index size = 16;
constexpr Index window = 50;
constexpr double softcap = 4;

/// The heads share one key head. After v come a bias for each key, a mask, and the lengths.
Case attention(DType dtype, Index queries, Index keys) {
  const auto weight = [=](const Vectors& x, Index row, Index key) {
    const Index sequence = row / (heads * queries);
    const Index last = static_cast<Index>(x[5][sequence]) - queries + row % queries;
    if (key > last || key <= last - window || x[4][row % queries * keys + key] == 0) return 0.0;
    const double product = total(size, [&](Index i) {
      return x[0][row * size + i] * x[1][(sequence * keys + key) * size + i];
    });
    return std::exp(softcap * std::tanh(product / std::sqrt(size) / softcap) + x[3][key]);
  };
  const auto reference = [=](const Vectors& x) {
    Vector means;
    for (Index row = 0; row < batch * heads * queries; ++row) {
      const Vector weights = tabulate(keys, [&](Index key) { return weight(x, row, key); });
      const double all = total(keys, [&](Index key) { return weights[key]; });
      const Index first = row / (heads * queries) * keys * size;
      for (Index i = 0; i < size; ++i) {
        const auto term = [&](Index key) { return weights[key] * x[2][first + key * size + i]; };
        means.push_back(all > 0 ? total(keys, term) / all : 0);
      }
    }
    return Vectors{means};
  };
  const Json cache = some(dtype, {batch, 1, keys, size});
  return {.op = "attention",
          .inputs = {some(dtype, {batch, heads, queries, size}), cache, cache, some(dtype, {keys}),
                     some(DType::boolean, {queries, keys}), listed(DType::int32, {keys - 3, 21})},
          .attrs = {{"causal", true}, {"window", window}, {"softcap", softcap}},
          .reference = reference,
          .terms = static_cast<double>(keys),
          .rounds_terms = true};
}

}  // namespace

Cases attention_cases(DType dtype) { return {attention(dtype, 24, 70), attention(dtype, 1, 150)}; }

}  // namespace kiln::tool::conformance
