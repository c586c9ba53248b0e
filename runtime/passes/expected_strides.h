// The order in which a temporary will probably be laid out, for the passes that must guess it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/passes/index_map.h"

namespace kiln::passes {

/// Values that meet element for element are best laid out alike. So where the caller's tensors
/// among them all have one order, such as channels-last, the others are expected to have it too.
/// `given` has the strides of the caller's tensors. Nothing in the result means row-major.
std::vector<std::optional<IndexMap>> expected_strides(
    const ir::Graph& graph, std::span<const std::optional<IndexMap>> given);

}  // namespace kiln::passes
