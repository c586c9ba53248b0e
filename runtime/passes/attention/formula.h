#pragma once

#include <optional>
#include <vector>

#include "runtime/passes/attention/space.h"
#include "runtime/passes/fusion.h"

namespace kiln::passes::scores {

/// The nodes that make one score, as far down as a score function could compute them.
struct Formula {
  /// Each follows its operands, and the score is last. A gather's one operand is its index.
  std::vector<Use> uses;
  /// The one that is the product of a query and a key.
  std::size_t product = 0;
};

/// Admits every map to the space. The product is yet to be chosen, among the uses that are loaded.
std::vector<Use> trace_formula(const ir::Graph& graph, ir::Value scores, const IndexMap& at,
                               Space& space);

/// For an Iota, the map to its values. For a Gather, that to its table's elements at index 0.
std::optional<IndexMap> source_map(const ir::Graph& graph, const Use& use);

}  // namespace kiln::passes::scores
