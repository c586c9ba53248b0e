#include "runtime/passes/constants/prelude.h"

#include <map>
#include <numeric>

#include "runtime/passes/ir_names.h"

namespace kiln::passes::constants {
namespace {

/// Disjoint sets of values.
class Components {
 public:
  explicit Components(std::size_t values) : parents_(values) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  Value root_of(Value value) {
    while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
    return value;
  }
  void join(Value a, Value b) {
    const Value root = root_of(a);
    parents_[root_of(b)] = root;
  }

 private:
  std::vector<Value> parents_;
};

}  // namespace

std::vector<Prelude> write_preludes(const Program& program, const Frozen& frozen,
                                    const std::vector<Wanted>& wanted) {
  const Graph& graph = program.graph;
  Components components(graph.size());
  std::vector<bool> is_needed(graph.size());
  for (const Wanted& each : wanted) is_needed[each.value] = true;
  for (Value value = graph.size(); value-- > 0;) {
    if (!is_needed[value]) continue;
    for (const Value operand : graph[value].operands) {
      is_needed[operand] = true;
      components.join(value, operand);
    }
  }

  // An input is added when it is first read, so that no kernel depends on how inputs are numbered.
  std::map<Value, Prelude> preludes;
  std::vector<std::optional<Value>> renamed(graph.size());
  const auto copy_of = [&](Value value, Prelude& prelude) {
    if (renamed[value]) return *renamed[value];
    const std::size_t input = graph[value].as<Input>()->index;
    const OperandSpec& spec = prelude.program.inputs.emplace_back(program.inputs[input]);
    prelude.reads.push_back(input - frozen.first_constant);
    renamed[value] =
        prelude.program.graph.input(prelude.reads.size() - 1, std::get<TensorSpec>(spec));
    return *renamed[value];
  };
  for (Value value = 0; value < graph.size(); ++value) {
    if (!is_needed[value] || graph[value].is<Input>()) continue;
    Prelude& prelude = preludes[components.root_of(value)];
    Node node = graph[value];
    for (Value& operand : node.operands) operand = copy_of(operand, prelude);
    prelude.program.graph.begin_call(node.call);
    renamed[value] = prelude.program.graph.add(std::move(node));
  }
  // For the same reason, the results are in the order of their nodes.
  std::multimap<Value, const Wanted*> ordered;
  for (const Wanted& each : wanted)
    ordered.emplace(copy_of(each.value, preludes[components.root_of(each.value)]), &each);
  for (const auto& [result, each] : ordered) {
    Prelude& prelude = preludes[components.root_of(each->value)];
    prelude.program.results.push_back(result);
    prelude.program.outputs.push_back(each->spec);
    prelude.writes.push_back(each->number);
  }
  std::vector<Prelude> all;
  for (auto& [root, prelude] : preludes) all.push_back(std::move(prelude));
  return all;
}

}  // namespace kiln::passes::constants
