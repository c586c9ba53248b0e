#pragma once

#include "runtime/passes/fusion.h"

namespace kiln::passes {

/// Whether the least change in an operand could change the node by much more.
bool decides_by(const ir::Node& node, std::size_t operand);

/// For each value, whether some node decides by it.
std::vector<bool> find_decided(const ir::Graph& graph);

/// Gives each 16-bit node one value. Kernels compute such a node in float32, and may leave it so.
/// But if it is stored in 16 bits, or something decides by it, then it is marked, and every kernel
/// rounds it before any reader sees it.
Partition round(const ir::Graph& graph, Partition partition);

}  // namespace kiln::passes
