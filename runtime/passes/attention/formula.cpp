#include "runtime/passes/attention/formula.h"

#include <algorithm>
#include <functional>
#include <map>

#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

/// Whatever lies beyond this many is loaded, so that the rule takes linear time.
constexpr std::size_t most_traced = 1024;

/// From a gather's elements to its indices'.
IndexMap to_indices(const Graph& graph, const Node& gather) {
  Dims strides = row_major_strides(graph[gather.operands[1]].shape);
  if (!gather.as<Gather>()->by_element)
    strides.insert(strides.begin(), gather.as<Gather>()->axis, 0);
  strides.resize(gather.shape.size());
  return {gather.shape, std::move(strides)};
}

IndexMap to_table(const Graph& graph, const Node& gather) {
  Dims strides = row_major_strides(graph[gather.operands[0]].shape);
  const auto axis = static_cast<std::ptrdiff_t>(gather.as<Gather>()->axis);
  const std::size_t picked =
      gather.as<Gather>()->by_element ? 1 : graph[gather.operands[1]].shape.size();
  strides.insert(strides.erase(strides.begin() + axis), picked, 0);
  return {gather.shape, std::move(strides)};
}

class FormulaTracer {
 public:
  FormulaTracer(const Graph& graph, Space& space) : graph_(graph), space_(space) {}

  std::vector<Use> run(Value scores, const IndexMap& at) && {
    find_or_add(scores, at);
    // Operands have lower values, so the loop comes to those that it adds.
    std::vector<std::size_t> order;
    for (const auto& [value, use] : by_value_) {
      if (uses_.size() >= most_traced || !expand(use)) uses_[use].loaded = true;
      order.push_back(use);
    }
    std::ranges::reverse(order);
    std::vector<std::size_t> places(order.size());
    std::vector<Use> sorted;
    for (const std::size_t use : order) {
      places[use] = sorted.size();
      for (std::size_t& operand : sorted.emplace_back(std::move(uses_[use])).operands)
        operand = places[operand];
    }
    return sorted;
  }

 private:
  std::size_t find_or_add(Value value, const IndexMap& at) {
    for (auto [known, end] = by_value_.equal_range(value); known != end; ++known) {
      if (uses_[known->second].at == at) return known->second;
    }
    uses_.push_back({value, at});
    return by_value_.emplace(value, uses_.size() - 1)->second;
  }

  bool admits(const std::optional<IndexMap>& map) { return map && space_.admit(*map); }

  /// Adds its operands. False if a score function cannot compute it.
  bool expand(std::size_t use) {
    const Node& node = graph_[uses_[use].value];
    if (node.is<Number>()) return true;
    if (const auto* iota = node.as<Iota>())
      return iota->group == 1 && admits(source_map(graph_, uses_[use]));

    std::optional<IndexMap> at = uses_[use].at;
    std::span<const Value> operands = node.operands;
    if (node.is<Gather>()) {
      if (!admits(source_map(graph_, uses_[use]))) return false;
      at = compose(*at, to_indices(graph_, node));
      operands = operands.last(1);
    } else if (node.is_view()) {
      at = compose(*at, IndexMap::of_view(graph_, node));
    } else if (!node.is_arithmetic() ||
               (node.is<Apply>() && node.as<Apply>()->touches != Apply::Touches::nothing)) {
      return false;
    }
    if (!admits(at)) return false;
    for (const Value operand : operands) {
      const std::size_t added = find_or_add(operand, *at);
      uses_[use].operands.push_back(added);
    }
    return true;
  }

  const Graph& graph_;
  Space& space_;
  std::vector<Use> uses_;
  std::multimap<Value, std::size_t, std::greater<>> by_value_;
};

}  // namespace

std::vector<Use> trace_formula(const Graph& graph, Value scores, const IndexMap& at, Space& space) {
  return FormulaTracer(graph, space).run(scores, at);
}

std::optional<IndexMap> source_map(const Graph& graph, const Use& use) {
  const Node& node = graph[use.value];
  const auto* iota = node.as<Iota>();
  return compose(use.at, iota != nullptr ? IndexMap{node.shape, iota->steps, iota->first}
                                         : to_table(graph, node));
}

}  // namespace kiln::passes::scores
