// Attention as an opaque operator, with the scalar function that makes its scores.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/ir/term.h"

namespace kiln {

/// What is done to the product of a query and a key before the softmax, and which keys take part.
struct ScoreFunction {
  /// A load with no operands reads one of these. The last four are int32. Any other load reads a
  /// captured tensor of rank 4, at its operands' coordinates. Those tensors are the call's last
  /// inputs.
  enum Argument : std::size_t { product, batch, head, query, key, arguments };

  /// A query sees the keys from `start` up to but without `end`, and of those the ones where
  /// key - query is from `lowest` to `highest`. No other key is read.
  enum Bound : std::size_t { start, end, lowest, highest, bounds };

  std::vector<ScalarTerm> terms;
  std::vector<Number> numbers;
  std::size_t captured_tensors = 0;

  // The results, as terms.

  /// In the dtype that the call computes in. A key whose score is -inf takes no part.
  std::size_t score = 0;
  /// A number, above 0, that the score has yet to be multiplied by, which the exponential does for
  /// nothing. That is exact enough only for 16-bit tensors, and for scores below about 2^24.
  std::optional<std::size_t> factor{};
  /// Each is an int64 that depends on no argument but the batch.
  std::array<std::optional<std::size_t>, bounds> band{};
  /// Only for a gradient. The score's derivative by the product, the factor included, is the number
  /// `gain` times any `slope`, which depends on no argument but the product.
  std::optional<std::size_t> gain{};
  std::optional<std::size_t> slope{};
};

/// softmax(scores) v. The inputs are q [batch, heads, queries, d], and k and v [batch, key heads,
/// keys, d], of one dtype. v may have another d.
struct Attention {
  static constexpr std::int64_t most_head_size = 256;
  /// Of the batch, the keys, and the heads times the queries.
  static constexpr std::int64_t most_extent = (1 << 30) - 1;

  ScoreFunction scores;
  /// A softmax of no keys is NaN where it was spelled out. The operator gives zeros.
  bool empty_rows_are_nan = false;
};

/// One pass of attention's gradient. The inputs are q, k, v and the result's gradient, of one
/// dtype, and then the statistics of the rows, unless this pass finds them.
struct AttentionBackward {
  enum class Pass {
    /// Gives dq, and the statistics: [batch, heads, queries, statistics_size()], in the dtype that
    /// the call computes in.
    queries,
    /// Gives dk and dv.
    keys,
    /// Gives the scores' gradient. Where that has a smaller batch or fewer heads than q, it is
    /// summed over those with one remainder.
    scores
  };

  Pass pass;
  ScoreFunction scores;

  /// See RowStatistics in kernel_templates/kiln/attention/backward.h.
  std::int64_t statistics_size() const { return scores.factor ? 2 : 4; }
};

}  // namespace kiln
