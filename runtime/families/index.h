// The planner of the index family: a map's gathered and joined inputs.
#pragma once

#include <string>

#include "runtime/families/kernel_writer.h"

namespace kiln {

/// The expression for any kind of input, loaded `width` elements at a time.
std::string write_load(KernelWriter& writer, const Load& load, const Dims& shape,
                       std::int64_t width);

}  // namespace kiln
