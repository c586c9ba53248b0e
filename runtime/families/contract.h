// The planner of the contract family: sums of products, and an elementwise expression of them.
#pragma once

#include <array>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln {

/// A tensor that is indexed by linear functions of a space's indices. Beyond its edges it is 0.
struct Factor {
  Placed tensor;
  /// A counter over the space for each of the tensor's axes.
  std::vector<View> coordinates;
};

/// Every view is laid over the whole space.
struct ContractProblem {
  /// The result's axes, then those that are summed over. It is not empty. Of the axes that only one
  /// factor moves along, and of the summed ones, packs are sought along the last.
  Dims shape;
  std::size_t kept = 0;
  /// They have one dtype.
  std::array<Factor, 2> factors;
  /// Whether float32 factors may be rounded to TF32.
  bool tf32 = false;
  /// The first stands for the sums, and is in no memory.
  std::vector<View> inputs;
  std::vector<View> outputs;
  /// It looks nothing up.
  Expression expression;

  /// Those of the expression, without the factors' coordinates.
  std::vector<View*> epilogue_views();
  std::vector<View*> views();
  DType dtype() const { return factors[0].tensor.view.dtype; }
};

/// One kernel, after any that copy a factor into a better layout, and before any that add up shares
/// of the depth.
Kernels plan_contract(ContractProblem problem, const Planning& planning, Workspace& workspace);

}  // namespace kiln
