// When a reduction takes kernel_templates/kiln/outer.h, and how that is configured.
#pragma once

#include <optional>

#include "runtime/families/reduce/configs.h"

namespace kiln {

struct OuterReduce {
  /// Its last two kept axes are the one that bands run down, and the outputs' innermost.
  ReduceProblem problem;
  ReduceShape shape;
  ReduceConfig config;
};

/// Nothing unless there are many short rows, and every input is broadcast across them. The reduced
/// axes must come last. The tunable parameter is "reduce.packs", for the rows of a band.
std::optional<OuterReduce> choose_outer_reduce(ReduceProblem problem, const Planning& planning);

}  // namespace kiln
