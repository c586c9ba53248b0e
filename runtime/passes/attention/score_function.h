#pragma once

#include <vector>

#include "runtime/ops/formula/formula.h"
#include "runtime/passes/attention/match.h"

namespace kiln::passes::scores {

/// A graph as it is copied into one that has attention nodes.
struct Rewrite {
  const ir::Graph& from;
  ir::Graph& to;
  /// These are for each value of `from`.
  std::vector<ir::Value> renamed;
  /// Whether `to` needs it too, and whether a score function must round it to its 16-bit dtype.
  std::vector<bool> remains;
  std::vector<bool> rounded;
};

/// Adds the tensors that it captures to `inputs`.
ScoreFunction write_score_function(const Match& match, Rewrite& rewrite,
                                   std::vector<ops::Expr>& inputs);

}  // namespace kiln::passes::scores
