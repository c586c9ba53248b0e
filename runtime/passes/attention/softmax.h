#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/passes/index_map.h"

namespace kiln::passes::scores {

/// A walk down from a node gives up after this many, so that the rule takes linear time.
constexpr int longest_walk = 32;

/// The name of the node's functor, if it is one of Kiln's own that touches only its element.
std::string_view functor_of(const ir::Node& node);

struct Softmax {
  /// What it is a softmax of, and the map to that value's elements.
  ir::Value scores;
  IndexMap at;
  /// All that lie between those and the weights, perhaps with repeats.
  std::vector<ir::Value> nodes;
};

/// Finds `weights` to be exp(x - max) / sum, under views and conversions. `at` gives each of their
/// elements once, and a row must be each run of `keys` of its indices.
std::optional<Softmax> match_softmax(const ir::Graph& graph, ir::Value weights, const IndexMap& at,
                                     std::int64_t keys);

}  // namespace kiln::passes::scores
