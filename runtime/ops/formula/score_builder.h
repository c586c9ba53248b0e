#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/ir/attention.h"
#include "runtime/ops/formula/formula.h"

namespace kiln::ops {

/// Lets a score function be written as a formula. Its values have rank 0, and are nodes of a graph
/// of its own.
class ScoreBuilder {
 public:
  /// See ScoreFunction.
  struct Results {
    Expr score;
    std::optional<Expr> factor{};
    std::array<std::optional<Expr>, ScoreFunction::bounds> band{};
    std::optional<Expr> gain{};
    std::optional<Expr> slope{};
  };

  /// `computed` is the dtype of the products.
  explicit ScoreBuilder(DType computed);
  ScoreBuilder(const ScoreBuilder&) = delete;
  ScoreBuilder& operator=(const ScoreBuilder&) = delete;

  ir::Graph& graph() { return graph_; }
  Expr argument(ScoreFunction::Argument which) { return {graph_, which}; }
  Expr constant(const Scalar& number, DType dtype) { return {graph_, Bare{number}, dtype}; }

  /// An element of a tensor of the caller's graph, which has rank 4. The int32 coordinates must lie
  /// within it, but along an axis of extent 1.
  Expr element(const Expr& tensor, const std::array<Expr, 4>& at);
  /// The element for this score, of a tensor that broadcasts to the scores.
  Expr element(const Expr& tensor);

  /// Adds the tensors that it reads to the call's `inputs`.
  ScoreFunction finish(const Results& results, std::vector<Expr>& inputs) const;

 private:
  ir::Graph graph_;
  std::vector<Expr> tensors_;
};

}  // namespace kiln::ops
