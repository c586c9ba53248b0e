// The factors of the two products, as q, k and v.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/ir/program.h"
#include "runtime/passes/attention/space.h"

namespace kiln::passes::scores {

/// The vector of q, k or v that goes with each score.
struct Factor {
  ir::Value value = 0;
  /// From a score to its vector's first element, and from there along the vector.
  IndexMap first{};
  IndexMap along{};
};

/// The second product's indices, with one of its operands taken as the weights.
struct Mixing {
  /// The kept indices but for v's columns, with the rows last, and then the summed one.
  Dims space;
  std::int64_t rows = 1;
  /// From that space to the weights.
  IndexMap weights{};
  Factor v{};
  /// From the product's elements to those of the attention.
  IndexMap result{};
};

/// Nothing unless the node is a product of floats, with one summed index and no padding.
std::optional<Mixing> as_mixing(const ir::Graph& graph, const ir::Node& product,
                                std::size_t weights);

/// The same for the first product, whose element for each score `at` gives. These are q and k.
std::optional<std::array<Factor, 2>> as_scoring(const ir::Graph& graph, const ir::Node& product,
                                                const IndexMap& at, Space& space);

/// Moves the factor down through any views, so that it is read where it lies, and a repeat shows as
/// a stride of 0. Gives those views.
std::vector<ir::Value> follow_views(const ir::Program& program, Factor& factor, Space& space);

/// Sets the space's batch and heads, and gives how many heads share a key head.
std::int64_t divide_into_heads(const std::array<Factor, 3>& factors, bool starts_with_batch,
                               Space& space);

}  // namespace kiln::passes::scores
