#pragma once

#include "runtime/families/attention/backward_configs.h"

namespace kiln::attention {

Kernels emit(const AttentionBackward& call, Operands operands, const Shape& shape,
             const BackwardConfig& config, const Planning& planning, Scratch& scratch);

}  // namespace kiln::attention
