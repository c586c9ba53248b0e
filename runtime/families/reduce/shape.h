// A reduction's problem shape: the few numbers that its configuration is chosen from.
//
// The configuration fixes the order of accumulation, so nothing here may depend on an address or on
// the variant.
#pragma once

#include <cstdint>

#include "runtime/families/reduce/reduce.h"

namespace kiln {

struct ReduceShape {
  std::int64_t rows = 0;
  std::int64_t length = 0;
  /// How many rows lie side by side in memory, as a matrix's columns do. 0 if a row's own elements
  /// are what is adjacent.
  std::int64_t adjacent_rows = 0;
  /// The widest pack along a row that the layout allows, in elements.
  std::int64_t width = 1;
  /// The bytes that the streamed inputs have at one index.
  std::int64_t element_bytes = 1;
  /// See ReduceSpace::skew in kernel_templates/kiln/reduce.h.
  std::int64_t skew = 0;
  bool several_sweeps = false;
  bool computes_in_float64 = false;
  /// Whether every input is a plain view of narrow elements, and the leading operand's rows are one
  /// element apart, so that a pack can run across rows.
  bool allows_bands = false;
  /// See ReduceProblem::run. Above 1, a thread takes `strip_band` adjacent rows as one pack.
  std::int64_t run = 1;
  std::int64_t strip_band = 1;

  /// Whether adjacent threads should take adjacent rows.
  bool is_across() const { return adjacent_rows > 0; }
  /// Whether a row may have elements outside its whole packs.
  bool is_ragged() const { return skew != 0 || length % width != 0; }
};

/// Drops unit axes, puts the kept ones first, and orders each group as the leading operand lies in
/// memory. The functions below need a problem in this form.
void put_reduced_axes_last(ReduceProblem& problem);

/// Where each row is made of short runs that lie side by side with those of other rows: the problem
/// with a row for each place in a run. Otherwise the same problem.
ReduceProblem in_strips(ReduceProblem problem);

/// Whether an input differs from row to row and along each, and so has to come from memory. One
/// that mostly repeats, as a channel's weight does over the pixels, comes from the cache.
bool is_streamed(const ReduceProblem& problem, const View& view);

ReduceShape reduce_shape_of(const ReduceProblem& problem, std::size_t sweeps);

/// The problem of merging the accumulators that the blocks of a split row leave.
ReduceShape merge_shape_of(const ReduceShape& split, std::int64_t segments);

}  // namespace kiln
