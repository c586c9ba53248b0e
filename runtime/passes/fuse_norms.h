#pragma once

#include "runtime/passes/configure.h"

namespace kiln::passes {

/// Where a reduction over one row, such as a norm, only makes that row for one product, and the
/// product's kernel can compute it in each block, the two tasks become one.
Tasks fuse_norms(Tasks tasks, const Target& target, const Tunings& tunings = {});

}  // namespace kiln::passes
