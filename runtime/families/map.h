// The planner of the map family: an elementwise expression over strided views.
#pragma once

#include <vector>

#include "runtime/families/kernel.h"

namespace kiln {

struct MapProblem {
  /// Not empty.
  Dims shape;
  std::vector<View> inputs;
  std::vector<View> outputs;
  Expression expression;
};

Kernel plan_map(MapProblem problem, const Planning& planning);

}  // namespace kiln
