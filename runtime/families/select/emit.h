// Writes the kernels of kernel_templates/kiln/select.h.
#pragma once

#include "runtime/families/select/configs.h"

namespace kiln {

Kernel emit_select(const SelectRound& round, const SelectConfig& config, const Planning& planning);

}  // namespace kiln
