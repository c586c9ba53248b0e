// Writes the kernels of kernel_templates/kiln/map.h, swaths.h and transpose.h.
#pragma once

#include "runtime/families/kernel_writer.h"
#include "runtime/families/map/configs.h"

namespace kiln {

Kernel emit_map(const MapProblem& problem, const MapConfig& config, bool narrow_indices,
                const Planning& planning);

Kernel emit_swaths(const MapProblem& problem, const SwathsConfig& config, bool narrow_indices,
                   const Planning& planning);

/// For those two: the view of one of the problem's inputs.
std::string write_map_input(KernelWriter& writer, const MapProblem& problem, const Load& load,
                            std::int64_t width);

/// The problem's axes must be in the configuration's order.
Kernel emit_transpose(const MapProblem& problem, const TransposeConfig& config, bool narrow_indices,
                      const Planning& planning);

}  // namespace kiln
