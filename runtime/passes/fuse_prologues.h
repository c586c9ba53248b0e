#pragma once

#include "runtime/passes/configure.h"

namespace kiln::passes {

/// Where a map only makes one product's operand, and computing that in the product's kernel is
/// expected to be quicker, the two tasks become one. That changes no value, since the operand is
/// rounded either way. Two tasks that were tuned apart stay apart.
Tasks fuse_prologues(Tasks tasks, const Target& target, const Tunings& tunings = {});

}  // namespace kiln::passes
