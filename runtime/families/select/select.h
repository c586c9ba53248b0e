// The select family: the first k keys, in a stable sort's order, of each row of a row-major matrix.
//
// configs.h divides a row among blocks, and emit.h writes the kernel for one round of selection.
#pragma once

#include "runtime/families/kernel.h"
#include "runtime/ir/opaque.h"

namespace kiln {

/// A kernel for each round. The last has one block for each row.
Kernels plan_select(const Selection& selection, const Operands& operands, const Planning& planning,
                    Scratch& scratch);

}  // namespace kiln
