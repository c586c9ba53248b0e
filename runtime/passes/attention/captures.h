#pragma once

#include <optional>
#include <vector>

#include "runtime/passes/attention/band.h"

namespace kiln::passes::scores {

/// How a score function gets a use. A captured one is stored first, unless it is in memory anyway.
enum class Means { unneeded, computed, captured };

/// For each use, by cost. Nothing if no score function can take the formula.
std::optional<std::vector<Means>> choose_captures(const ir::Graph& graph, const Formula& formula,
                                                  const Space& space,
                                                  const std::vector<Facts>& facts,
                                                  const Band& band);

}  // namespace kiln::passes::scores
