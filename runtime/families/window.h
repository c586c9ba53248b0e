// The planner of the window family.
#pragma once

#include <optional>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln {

struct Pooling {
  /// As kiln::Pooled in kernel_templates/kiln/window.h.
  enum class What { largest, largest_and_position, mean, padded_mean };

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
};

struct WindowProblem {
  Pooling pooling;
  Dims input_shape;
  View input;
  Dims output_shape;
  View output;
  std::optional<View> positions;
};

Kernel plan_window(const WindowProblem& problem, const Planning& planning);

}  // namespace kiln
