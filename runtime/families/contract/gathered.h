// The kernel for a short k whose A has no aligned packs. See
// kernel_templates/kiln/contract/gathered.h.
#pragma once

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// Whether a tuning may choose it.
bool can_gather(const Gemm& gemm, const Target& target);
bool prefers_gathered(const Gemm& gemm, bool unfolding_pays, const Target& target);

Kernels plan_gathered(const Gemm& gemm, const Planning& planning, Scratch& scratch);

}  // namespace kiln::contraction
