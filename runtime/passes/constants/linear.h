// A product with constant weights, and what is then done to each of its channels.
#pragma once

#include <optional>
#include <vector>

#include "runtime/ops/formula/formula.h"
#include "runtime/passes/constants/census.h"

namespace kiln::passes::constants {

/// product(x, weights) * scale + shift. The weights have an axis of channels, and the scale and
/// the shift are constants with an element for each. A convolution with a batch norm is one, and so
/// is a matrix product with a bias.
struct Linear {
  /// An addition, subtraction, multiplication or division by a constant, which has an element for
  /// each channel or one for all.
  struct Step {
    Functor functor;
    ir::Value constant;

    bool scales() const { return functor.name == "multiply" || functor.name == "divide"; }
  };

  ir::Value product;
  /// Which of its operands the weights are, and which of their axes has the channels.
  std::size_t side;
  std::size_t axis;
  /// The product's elements as three axes, of which the channels are the middle one.
  Dims shape;
  std::vector<Step> steps{};
  /// The views among the steps, and the value after the last step. Nothing else reads any value on
  /// the way, or the weights.
  std::vector<ir::Value> views{};
  ir::Value end = product;

  std::int64_t channels() const { return shape[1]; }
  ir::Value weights(const ir::Graph& graph) const { return graph[product].operands[side]; }
  ir::Value x(const ir::Graph& graph) const { return graph[product].operands[1 - side]; }
  /// Whether its scale differs between channels.
  bool scales_channels(const ir::Graph& graph) const;
};

std::optional<Linear> find_linear(const ir::Graph& graph, const Census& census, ir::Value product);

/// Weights that have the scale in them, and what is left to add.
struct Absorbed {
  ops::Expr weights;
  std::optional<ops::Expr> shift;
};

/// It adds their nodes to the graph.
Absorbed absorb_scale(ir::Graph& graph, const Linear& linear);

}  // namespace kiln::passes::constants
