#pragma once

#include "runtime/ir/program.h"

namespace kiln::passes {

/// Drops dead nodes, merges equal ones and folds views. Constants stay apart even if they are
/// equal, since kernels are shared by graphs that differ in their values.
///
/// Afterwards, each result is a node of its own and no input, only an input or an Empty has no
/// elements, and no Concat has more pieces than a kernel reads.
ir::Program simplify(ir::Program program);

}  // namespace kiln::passes
