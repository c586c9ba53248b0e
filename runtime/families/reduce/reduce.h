// The reduce family: an expression with reductions, over rows of one length.
//
// sweeps.h cuts the expression into passes over a row, shape.h describes the problem by a few
// numbers, configs.h picks a configuration from those, and emit.h writes the kernels for it.
#pragma once

#include <string>
#include <vector>

#include "runtime/families/capacity.h"
#include "runtime/families/kernel.h"

namespace kiln {

class KernelWriter;

/// The sweeps are enough for a norm and then a softmax.
constexpr Capacity reduce_capacity{
    .checks = true, .loads = 24, .stores = 64, .nodes = 384, .own_words = 24, .sweeps = 5};

/// Every view is laid over the whole shape. One with no stride along the reduced axes has an
/// element for each row.
struct ReduceProblem {
  /// Not empty.
  Dims shape;
  /// The reduced axes, in rising order.
  Dims axes;
  std::vector<Load> inputs;
  std::vector<View> outputs;
  Expression expression;
  /// So many adjacent rows share their reductions. See in_strips() in shape.h.
  std::int64_t run = 1;

  /// The inputs first.
  std::vector<View*> views();
  /// How many axes are not reduced.
  std::size_t kept_rank() const { return shape.size() - axes.size(); }
  bool is_per_row(const View& view) const;
};

/// Whether one kernel is the best way to compute it. It is not where a row is needed again and is
/// too long to stay on chip. plan_reduce takes such a problem all the same.
bool suits_one_kernel(ReduceProblem problem, const Target& target);

/// The large inputs whose innermost axis is not that of an output with an element at each index.
/// Their loads would be uncoalesced, so it is quicker to make a row-major copy of each first.
std::vector<std::size_t> uncoalesced_inputs(const ReduceProblem& problem);

/// Statements for another family's kernel, by which a whole block computes a problem of one short
/// row, and then meets at a barrier. `threads` is a power of two.
std::string write_reduce_in_block(KernelWriter& writer, ReduceProblem problem,
                                  std::int64_t threads);

/// One kernel, or two where a row is split among several blocks.
std::vector<Kernel> plan_reduce(ReduceProblem problem, const Planning& planning, Scratch& scratch);

}  // namespace kiln
