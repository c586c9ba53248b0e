// A score function as device code.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/families/kernel_writer.h"
#include "runtime/ir/attention.h"

namespace kiln::attention {

/// A term that loads an element of its own for each score, and that a persistent kernel can stage.
/// See kernel_templates/kiln/attention/staged.h.
struct DenseLoad {
  std::size_t term;
  Placed tensor;

  /// Whether its rows lie in whole words, as cp.async needs.
  bool has_words() const;
};

/// The one with the widest elements. It does not depend on an address. `inputs` are the call's.
std::optional<DenseLoad> find_dense_load(const ScoreFunction& function,
                                         std::span<const Placed> inputs);

/// A Scoring of kernel_templates/kiln/attention/problem.h. A `staged` element is a last argument of
/// its score.
std::string write_scoring(KernelWriter& writer, const ScoreFunction& function,
                          std::span<const Placed> inputs,
                          const std::optional<DenseLoad>& staged = {});
/// A Derivative of backward.h there.
std::string write_derivative(KernelWriter& writer, const ScoreFunction& function,
                             std::span<const Placed> inputs);

}  // namespace kiln::attention
