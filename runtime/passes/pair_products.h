#pragma once

#include "runtime/passes/configure.h"

namespace kiln::passes {

/// Where a product's epilogue reads another product of the same operand, as in a gated feed-forward
/// layer, makes one task of both, if that is quicker. It rounds what the two would have.
Tasks pair_products(Tasks tasks, const Target& target, const Tunings& tunings);

}  // namespace kiln::passes
