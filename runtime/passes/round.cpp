#include "runtime/passes/round.h"

#include "runtime/core/dtype.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {

bool decides_by(const Node& node, std::size_t operand) {
  if (const auto* apply = node.as<Apply>())
    return apply->functor.jumps || !is_float(node.dtype) || !is_float(apply->types[operand]);
  return node.is<Cast, Reduce>() && !is_float(node.dtype);
}

std::vector<bool> find_decided(const Graph& graph) {
  std::vector<bool> decided(graph.size());
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    // A decision sees through a view, and through a conversion too.
    const bool passes_on = decided[value] && (node.is_view() || node.is<Cast>());
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (passes_on || decides_by(node, i)) decided[node.operands[i]] = true;
    }
  }
  return decided;
}

Partition round(const Graph& graph, Partition partition) {
  const std::vector<bool> decided = find_decided(graph);
  std::vector<bool>& rounded = partition.rounded;
  rounded.assign(graph.size(), false);
  for (Value value = graph.size(); value-- > 0;) {
    const Node& node = graph[value];
    rounded[value] = is_half(node.dtype) && (rounded[value] || decided[value] ||
                                             partition.storage[value] == Storage::own_dtype);
    // A view is its operand's very elements.
    if (node.is_view() && rounded[value]) rounded[node.operands[0]] = true;
    if (node.is<Scatter>() && rounded[value]) rounded[node.operands[1]] = true;
  }
  return partition;
}

}  // namespace kiln::passes
