// How a reduction's rows are divided among threads and blocks.
//
// The candidates differ in how many packs a thread loads at a time, which is the tunable parameter
// "reduce.packs". Rules derive the rest from that and the problem shape.
#pragma once

#include <cstdint>

#include "runtime/core/geometry.h"
#include "runtime/families/reduce/shape.h"

namespace kiln {

/// Room for any accumulator of kernel_templates/kiln/reducers.h.
constexpr std::int64_t accumulator_bytes = 24;

/// See ReduceConfig and ReduceSpace in kernel_templates/kiln/reduce.h.
struct ReduceConfig {
  /// Where a row's inputs stay between sweeps. With `nowhere`, each sweep reads them from memory.
  enum class Hold { nowhere, registers, shared };

  std::int64_t threads = 0;
  /// The threads that work on one row, and the rows that a block works on at once.
  std::int64_t lanes = 0;
  std::int64_t rows_per_block = 0;
  /// A thread loads `count` packs at a time, from each of `repeat` rows.
  std::int64_t count = 0;
  std::int64_t repeat = 1;
  /// How many adjacent rows a thread takes as one pack. The fields above count them as one row.
  std::int64_t band = 1;
  /// Whether a band's rows are not adjacent, but run down the last kept axis but one. See
  /// kernel_templates/kiln/outer.h.
  bool is_outer = false;
  Hold hold = Hold::nowhere;
  /// The elements that one block takes from a row.
  std::int64_t segment = 0;
  Geometry geometry{};

  bool holds_rows() const { return hold != Hold::nowhere; }
  std::int64_t segments() const { return geometry.grid[1]; }
  /// The blocks that hold one row between them, a segment each.
  std::int64_t cluster() const { return geometry.cluster[1]; }
};

/// What the rules prefer.
ReduceConfig default_reduce_config(const ReduceShape& shape, const Target& target);
/// The same, unless a tuning names another candidate.
ReduceConfig choose_reduce_config(const ReduceShape& shape, const Planning& planning);
/// For the second kernel of a split row, which is never split again.
ReduceConfig merge_config(const ReduceShape& shape, const Target& target);

}  // namespace kiln
