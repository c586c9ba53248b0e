// The time that a configuration of the grouped kernels is expected to take.
#pragma once

#include "runtime/families/contract/grouped_config.h"

namespace kiln::contraction {

/// In cycles, without what all of a problem's configurations have in common.
double expected_cycles(const GroupedConfig& config, const GroupedShape& shape,
                       const Target& target);

}  // namespace kiln::contraction
