// The planner of kernel_templates/kiln/nms.h. Every operand is row-major.
#pragma once

#include "runtime/families/kernel.h"

namespace kiln {

struct Suppression {
  /// A bit for each box must fit in a block's shared memory.
  static constexpr std::int64_t most_boxes = 1 << 18;

  double threshold;
  bool plus_one;
};

/// The inputs are the boxes, best first, and then the number by which to report each, if that is
/// not its place. The outputs are how many are kept, and then which.
Kernels plan_nms(const Suppression& suppression, const Operands& operands, const Planning& planning,
                 Workspace& workspace);

}  // namespace kiln
