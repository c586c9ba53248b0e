// The attention kernel does the separate products' multiplications, or fewer, and saves two
// launches and the scores' trips through memory. It can lose only where those products have a
// quicker way.

#include "runtime/passes/attention/worth.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/costs.h"

namespace kiln::passes::scores {
namespace {

/// A product with no more rows or columns than this needs no block for each matrix.
constexpr double direct_extent = 4;
/// What an H100 could have moved in a block's share of the time, however little the block does.
constexpr double block_bytes = 8192;

/// With no more rows than this for a key head, the time goes to reading k and v.
constexpr double few_rows = 16;
/// The time of a multiplication and its addition, in instructions, in Kiln's large products.
constexpr double fma_instructions = 1.7;
constexpr double tf32_instructions = 0.45;

/// About how many of the scores the band leaves.
double share_in_band(const Match& match) {
  const auto [batches, heads, queries, keys] = match.space.extents;
  const auto tightest = [&](ScoreFunction::Bound bound, std::int64_t widest) {
    for (const Affine& each : match.band.bounds.at(bound)) {
      if (!each.offsets.empty()) continue;
      widest = bound == ScoreFunction::lowest ? std::max(widest, each.first)
                                              : std::min(widest, each.first);
    }
    return widest;
  };
  // The middle query stands for all.
  const std::int64_t middle = queries / 2;
  const std::int64_t seen = tightest(ScoreFunction::highest, keys - 1 - middle) -
                            tightest(ScoreFunction::lowest, -middle) + 1;
  return static_cast<double>(std::max<std::int64_t>(seen, 0)) / static_cast<double>(keys);
}

}  // namespace

bool is_worth_fusing(const Match& match, DType dtype, bool has_tf32) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double scores = real(element_count(match.space.shape));
  const double rows = real(match.group * match.space.extents[query]);
  const double keys = real(match.space.extents[key]);
  const double depth = real(match.factors[0].along.size() + match.factors[2].along.size());
  const double element = real(bytes_per_element(dtype));

  double lost_bytes = 0;
  if (std::min(rows, keys) <= direct_extent)
    lost_bytes = scores / (rows * keys) * (block_bytes - (rows + keys) * depth * element);
  if (has_tf32 && rows > few_rows) {
    const double slower = share_in_band(match) * fma_instructions - tf32_instructions;
    lost_bytes = std::max(lost_bytes, scores * depth * slower / instructions_per_byte);
  }
  // The scores and the weights are each written and read.
  return lost_bytes <= 4 * scores * element + 2 * launch_bytes;
}

}  // namespace kiln::passes::scores
