// A contraction with a ragged filter: one whose phases of a stride have different numbers of taps.
//
// A thin kernel takes all the phases at once. The tiled kernels would multiply the absent taps as
// zeros, so for them it is split into a contraction for each phase.
#pragma once

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// Whether an operand is GemmOperand::ragged, and the problem reaches beyond its edges.
bool has_ragged_phases(const ContractProblem& problem);

/// Each phase gets the default kernel for its own problem.
Kernels plan_phases(const Gemm& gemm, const Planning& planning, Scratch& scratch);

}  // namespace kiln::contraction
