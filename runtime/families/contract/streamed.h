// The contract family's other entry: a product of a few rows by weights that an elementwise
// expression, its prologue, computes as they are loaded. So quantised weights are never written.
//
// prologue.h restates the expression, patch.h lays its inputs over a lane's part of the weights,
// and streamed_config.h picks a configuration.
#pragma once

#include "runtime/families/contract/addressing.h"

namespace kiln {

/// Each input holds a few patches in registers, and the expression is compiled for each element.
constexpr Capacity prologue_capacity{.loads = 8, .stores = 1, .nodes = 48};

/// Every view is laid over the whole space.
struct StreamedProblem {
  /// Its axes are those of the batch, m, n and k, in that order. None has extent 1.
  Dims shape;
  contraction::AxisGroup batch, m, n, k;
  /// The batch of m x k, in memory. It has the weights' dtype.
  View rows;
  /// The batch of n x k is the one result of `prologue`, which looks nothing up.
  std::vector<Load> prologue_inputs;
  Expression prologue;
  /// The epilogue, as in ContractProblem.
  std::vector<Load> inputs;
  std::vector<View> outputs;
  Expression expression;

  std::vector<View*> views();
  std::int64_t size(contraction::AxisGroup group) const { return group.size(shape); }
  DType dtype() const { return rows.dtype; }
};

/// Whether the kernel can take it, and is expected to beat storing the weights first and then
/// running `plain`.
bool streaming_pays(const StreamedProblem& problem, const ContractProblem& plain,
                    const Target& target);

/// One kernel, before any that adds up the partial sums of split-K.
Kernels plan_streamed(const StreamedProblem& problem, const Planning& planning, Scratch& scratch);

}  // namespace kiln
