// A score function as device code.
#pragma once

#include <span>
#include <string>

#include "runtime/families/kernel_writer.h"
#include "runtime/ir/attention.h"

namespace kiln::attention {

/// A Scoring of kernel_templates/kiln/attention/problem.h. `inputs` are the call's.
std::string write_scoring(KernelWriter& writer, const ScoreFunction& function,
                          std::span<const Placed> inputs);

}  // namespace kiln::attention
