#pragma once

#include "runtime/families/contract/streamed_config.h"

namespace kiln::contraction {

double expected_cycles(const StreamedConfig& config, const StreamedShape& shape,
                       const Target& target);

/// Of a kernel that would store the weights instead.
double storing_cycles(const StreamedShape& shape, const Target& target);

}  // namespace kiln::contraction
