// The planner of the sort family.
#pragma once

#include "runtime/families/kernel.h"

namespace kiln {

struct Sorting {
  bool descending = false;
  /// What is wanted. The outputs are in this order.
  bool keys = true;
  bool positions = false;
  /// For unsigned keys that are known to need fewer bits than they have; else 0.
  std::int64_t bits = 0;
};

/// Sorts each row of a row-major matrix.
Kernels plan_sort(const Sorting& sorting, const Operands& operands, const Planning& planning,
                  Workspace& workspace);

}  // namespace kiln
