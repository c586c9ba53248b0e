#pragma once

#include <map>
#include <vector>

#include "runtime/ir/program.h"
#include "runtime/passes/lay_out.h"

namespace kiln::passes {

/// By an attention node's call: all of the caller's operators that it stands for.
using Credits = std::map<std::size_t, std::vector<std::size_t>>;

/// Replaces a product, elementwise nodes on its scores, a softmax and a second product by one
/// attention node. The program is simplified, before and after.
Credits fuse_attention(ir::Program& program);

/// Names those operators in the nodes' tasks.
void give_credit(const Credits& credits, Tasks& tasks);

/// Whether a task that has had its credit is such a node's.
bool is_fused_attention(const Task& task);

}  // namespace kiln::passes
