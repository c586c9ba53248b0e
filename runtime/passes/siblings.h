// Products of one operand that differ only in their tensors' addresses, as a layer's projections to
// queries, keys and values do. One launch runs them side by side, each on its share of the GPU.
#pragma once

#include <span>

#include "runtime/passes/lay_out.h"
#include "runtime/passes/schedule.h"

namespace kiln::passes {

/// How many of the first tasks are siblings, none of which needs another. It is at least 1.
std::size_t count_siblings(std::span<Task> tasks);

/// One step for those of some siblings. Each kernel that was written for them all is launched once.
Step join_siblings(std::span<const Step> steps);

}  // namespace kiln::passes
