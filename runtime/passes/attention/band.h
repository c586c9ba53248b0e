#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/passes/attention/facts.h"

namespace kiln::passes::scores {

/// The keys outside which a formula's masks make every score -inf.
struct Band {
  /// What is left of a use within the band, if that is less than its node.
  struct Remnant {
    std::optional<double> constant{};
    /// Its value is that of its operand at this place.
    std::optional<std::size_t> operand{};
  };

  /// For each ScoreFunction::Bound. The tightest holds. They have no steps.
  std::array<std::vector<Affine>, ScoreFunction::bounds> bounds;
  /// For each use.
  std::vector<Remnant> remnants;
};

Band find_band(const ir::Graph& graph, const Formula& formula, const std::vector<Facts>& facts);

}  // namespace kiln::passes::scores
