#pragma once

#include "runtime/families/attention/configs.h"

namespace kiln::attention {

Kernels emit(const Attention& call, Operands operands, const Shape& shape, const Config& config,
             const Planning& planning, Scratch& scratch);

}  // namespace kiln::attention
