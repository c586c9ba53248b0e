// The planner of the window family.
#pragma once

#include <vector>

#include "runtime/families/kernel.h"

namespace kiln {

struct Pooling {
  /// As kiln::Pooled in kernel_templates/kiln/window.h. Only the adjoint takes `every_tap`, for
  /// which the channel axis has an element for each tap of each channel.
  enum class What { largest, largest_and_position, mean, padded_mean, every_tap };

  struct Axis {
    std::int64_t taps = 1;
    std::int64_t step = 1;
    std::int64_t dilation = 1;
    std::int64_t pad = 0;
    /// What a step along it adds to a position. 0 for the batch and the channels.
    std::int64_t numbering = 0;
  };

  What what;
  /// One for each of the input's.
  std::vector<Axis> axes;
  std::size_t channel_axis = 1;
};

/// The outputs are the values, and then any positions.
Kernel plan_window(const Pooling& pooling, const Operands& operands, const Planning& planning);

/// The adjoint, from a value for each window (and the positions, if it has those) to the image.
Kernel plan_spread(const Pooling& pooling, const Operands& operands, const Planning& planning);

}  // namespace kiln
