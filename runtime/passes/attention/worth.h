#pragma once

#include "runtime/passes/attention/match.h"

namespace kiln::passes::scores {

/// Whether the attention kernel should beat the separate ones. `dtype` is that of q, k and v.
bool is_worth_fusing(const Match& match, DType dtype, bool has_tf32);

}  // namespace kiln::passes::scores
