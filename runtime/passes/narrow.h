#pragma once

#include <optional>

#include "runtime/ir/program.h"

namespace kiln::passes {

/// Moves slices up through the products that feed them, so that what they cut off is not computed.
/// A product whose two halves meet again element for element, as in a gated layer, becomes two.
/// Nothing, if there is no such product.
std::optional<ir::Program> narrow(const ir::Program& program);

}  // namespace kiln::passes
