// The planner of the reduce family.
#pragma once

#include <optional>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln {

/// Every view is laid over the whole shape. One with no stride along the reduced axes has an
/// element for each row.
struct ReduceProblem {
  /// Not empty.
  Dims shape;
  /// Rising.
  Dims axes;
  std::vector<View> inputs;
  std::vector<View> outputs;
  Expression expression;

  /// The inputs first.
  std::vector<View*> views();
  bool is_per_row(const View& view) const;
};

/// False if the expression needs a row more than once, and rows are too long to keep on chip.
bool fits_on_chip(ReduceProblem problem, const Target& target);

/// The large inputs that lie across the order of an output with an element at each index. A kernel
/// would use only scraps of their sectors, so a row-major copy of each is quicker.
std::vector<std::size_t> inputs_against_the_grain(const ReduceProblem& problem);

/// One kernel, or two where several blocks share a row. The problem fits on chip.
std::vector<Kernel> plan_reduce(ReduceProblem problem, const Planning& planning,
                                Workspace& workspace);

}  // namespace kiln
