// The entry of the contract family: sums of products, and an elementwise expression of them.
//
// gemm.h restates a problem as an implicit GEMM, candidates.h lists the kernels that can run it,
// the quickest first, and emit.h writes them.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/families/capacity.h"
#include "runtime/families/kernel.h"
#include "runtime/families/reduce/reduce.h"

namespace kiln {

constexpr Capacity epilogue_capacity{.loads = 16, .stores = 16, .nodes = 256, .own_words = 200};

/// A tensor that is indexed by linear functions of a space's indices. Beyond its edges it is 0.
struct GemmOperand {
  Placed tensor;
  /// An iota over the space for each of the tensor's axes.
  std::vector<View> coordinates;
  /// See ir::Contract::ragged_b.
  bool ragged = false;
};

/// Every view is laid over the whole space.
struct ContractProblem {
  /// The result's axes, then those that are summed over. It is not empty. Of the axes that only one
  /// operand moves along, and of the summed ones, packs are sought along the last.
  Dims shape;
  std::size_t kept = 0;
  /// They have one dtype.
  std::array<GemmOperand, 2> operands;
  /// Whether float32 operands may be rounded to TF32.
  bool tf32 = false;
  /// The first stands for the sums, and is in no memory.
  std::vector<Load> inputs;
  std::vector<View> outputs;
  /// It looks nothing up.
  Expression expression;
  /// A tensor that is laid out and indexed as the second operand is, for a second product of the
  /// first. Its sums are the second input. Only where pairing_pays().
  std::optional<View> twin{};
  /// A reduction whose one output is the operand in `shared_buffer`. Only where prologue_pays().
  std::optional<ReduceProblem> prologue{};

  /// How many of the inputs are sums.
  std::size_t products() const { return twin ? 2 : 1; }

  /// Those of the expression, without the operands' coordinates.
  std::vector<View*> epilogue_views();
  std::vector<View*> views();
  DType dtype() const { return operands[0].tensor.view.dtype; }
};

/// The strides of the copy that plan_contract would make of an operand, were it aligned. Whatever
/// writes the operand can save that copy.
std::optional<Dims> wanted_strides(const ContractProblem& problem, std::size_t operand);

/// The strides that an operand should have if a copy costs nothing, as a constant's does. Nothing
/// if it lies well enough.
std::optional<Dims> best_strides(const ContractProblem& problem, std::size_t operand);

/// Whether a problem with a twin has a kernel, which is expected to beat those of its two parts.
bool pairing_pays(const ContractProblem& paired, const ContractProblem& first,
                  const ContractProblem& second, const Target& target);

/// Whether a problem with a prologue has a kernel, which is expected to beat those of its two
/// parts.
bool prologue_pays(const ContractProblem& problem, const Target& target);

/// The part of the GPU that each of so many problems like this one should have, if running them
/// side by side is expected to beat running them in turn.
std::optional<Target> share_for_siblings(const ContractProblem& problem, std::size_t siblings,
                                         const Target& target);

/// One kernel, after any that copy an operand into a better layout, and before any that add up the
/// partial sums of split-K.
Kernels plan_contract(ContractProblem problem, const Planning& planning, Scratch& scratch);

}  // namespace kiln
