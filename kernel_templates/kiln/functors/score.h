// Quicker forms of arithmetic for attention's score functions, where each instruction counts.
#pragma once

#include <kiln/traits.h>

namespace kiln::op {

/// Only for the scores of 16-bit tensors, whose weights are rounded to 16 bits next.
KILN_DEVICE f32 quick_tanh(f32 x) { return native::approximate_tanh(x); }

}  // namespace kiln::op
