// A contraction with a ragged filter: one whose phases of a stride have different numbers of taps.
//
// A thin kernel takes all the phases at once, and so does the persistent one, which skips the k
// tiles of absent taps. The tiled kernels would multiply those as zeros, so for them it is split
// into a contraction for each phase.
#pragma once

#include <optional>
#include <vector>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// Whether an operand is GemmOperand::ragged, and the problem reaches beyond its edges.
bool has_ragged_phases(const ContractProblem& problem);

/// Each phase gets the default kernel for its own problem.
Kernels plan_phases(const Gemm& gemm, const Planning& planning, Scratch& scratch);

/// See PhasedShape in kernel_templates/kiln/contract/work_tile.h.
struct PhasedGemm {
  /// The phases are the last axes of its batch. The last axis of k is the channels.
  Gemm gemm;
  /// For each phase, a bit for each tap that it has.
  std::vector<std::uint32_t> taps;
};

/// Nothing unless there are few enough taps.
std::optional<PhasedGemm> with_phases_as_batch(const Gemm& gemm);

}  // namespace kiln::contraction
