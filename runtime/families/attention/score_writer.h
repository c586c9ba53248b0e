// A score function as device code.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/families/attention/dense_load.h"
#include "runtime/families/kernel_writer.h"
#include "runtime/ir/attention.h"

namespace kiln::attention {

/// A Scoring of kernel_templates/kiln/attention/problem.h. A `staged` element is a last argument of
/// its score.
std::string write_scoring(KernelWriter& writer, const ScoreFunction& function,
                          std::span<const Placed> inputs,
                          const std::optional<DenseLoad>& staged = {});
/// A Derivative of backward.h there.
std::string write_derivative(KernelWriter& writer, const ScoreFunction& function,
                             std::span<const Placed> inputs);

}  // namespace kiln::attention
