#include "runtime/passes/expected_strides.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/fusion.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

/// A value that has an element for each of another's, and the map from its indices to the other's.
struct Neighbour {
  Value value;
  IndexMap at;
};

std::vector<std::vector<Neighbour>> find_neighbours(const Graph& graph) {
  std::vector<std::vector<Neighbour>> neighbours(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (node.is<Reduce, Scatter>()) continue;
    const IndexMap at = node.is_view() ? IndexMap::of_view(graph, node)
                                       : IndexMap::identity(element_count(node.shape));
    for (const Value operand : fused_operands(node)) {
      if (std::optional<IndexMap> back = inverse(at, element_count(graph[operand].shape))) {
        neighbours[operand].push_back({value, at});
        neighbours[value].push_back({operand, std::move(*back)});
      }
    }
  }
  return neighbours;
}

/// Strides with no gaps. A broadcast tensor has no order.
std::optional<IndexMap> order_in_memory(const std::optional<IndexMap>& strides) {
  if (!strides || strides->size() == 0 || std::ranges::count(strides->strides, 0) > 0)
    return std::nullopt;
  return compact(*strides);
}

}  // namespace

std::vector<std::optional<IndexMap>> expected_strides(
    const Graph& graph, std::span<const std::optional<IndexMap>> given) {
  std::vector<std::optional<IndexMap>> expected(graph.size());
  std::vector<std::vector<Neighbour>> neighbours;
  std::vector<bool> is_reached(graph.size());
  for (Value start = 0; start < graph.size(); ++start) {
    const std::optional<IndexMap> order = order_in_memory(given[start]);
    if (is_reached[start] || !order || order->is_identity()) continue;
    if (neighbours.empty()) neighbours = find_neighbours(graph);

    std::vector<Value> group = {start};
    is_reached[start] = true;
    expected[start] = order;
    bool agree = true;
    for (std::size_t next = 0; next < group.size(); ++next) {
      const Value value = group[next];
      const std::optional<IndexMap> own = order_in_memory(given[value]);
      agree = agree && (!own || own == expected[value]);
      for (const Neighbour& other : neighbours[value]) {
        if (is_reached[other.value]) continue;
        expected[other.value] = order_in_memory(compose(other.at, *expected[value]));
        if (!expected[other.value]) continue;
        is_reached[other.value] = true;
        group.push_back(other.value);
      }
    }
    if (agree) continue;
    for (const Value value : group) expected[value].reset();
  }
  return expected;
}

}  // namespace kiln::passes
