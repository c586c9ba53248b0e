// Writes the rules of kernel_templates/kiln/stencils.h.
#pragma once

#include "runtime/families/kernel_writer.h"

namespace kiln {

/// For anything but padding that runs forwards. Weights have the dtype `real`.
Typed write_stencil_rule(KernelWriter& writer, const Sampling& sampling, DType real);

/// No integer in that rule's arithmetic is larger.
std::int64_t largest_position(const Sampling& sampling);

}  // namespace kiln
