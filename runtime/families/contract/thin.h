// The kernels for contractions whose matrices are too thin or too small for tiles, and when each is
// the default.
#pragma once

#include <vector>

#include "runtime/families/contract/candidates.h"

namespace kiln::contraction {

/// Adds "direct", "batched" and "grouped" where they apply: in front, if one should be the default.
/// `persistent_cycles` is what the persistent kernel would take, or infinity.
void add_thin(const Gemm& gemm, const Planning& planning, double persistent_cycles,
              std::vector<Candidate>& all);

}  // namespace kiln::contraction
