#include "runtime/passes/constants/split.h"

#include <map>

#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::constants {
namespace {

/// How the body comes by a value.
enum class Origin { unneeded, computed, stored, packed };

}  // namespace

Split::Split(Program lowered, const Frozen& frozen)
    : program_(std::move(lowered)),
      frozen_(frozen),
      nodes_(program_.graph.size()),
      census_(program_, frozen),
      packed_(pack_products(program_.graph, census_)) {
  census_.catch_up();
}

Program Split::body(const MayStore& may_store, const InputFor& input_for) const {
  const Graph& graph = program_.graph;
  std::vector<Origin> origins(nodes_);
  const auto need = [&](Value value) {
    if (origins[value] != Origin::unneeded) return;
    const bool is_stored = census_.is_worth_storing(value) &&
                           (graph[value].is<Input>() || may_store(census_.digest(value)));
    origins[value] = is_stored ? Origin::stored : Origin::computed;
  };

  // Each is written where its first product was.
  std::map<Value, const Packed*> packed_at;
  for (const Packed& packed : packed_) {
    if (!may_store(census_.digest(packed.weights)) ||
        (packed.shift && !may_store(census_.digest(*packed.shift))))
      continue;
    packed_at[packed.members[0].product] = &packed;
    for (const Linear& member : packed.members) origins[member.end] = Origin::packed;
  }
  for (const auto& [product, packed] : packed_at) need(packed->members[0].x(graph));
  for (const Value result : program_.results) need(result);
  for (Value value = nodes_; value-- > 0;) {
    const Node& node = graph[value];
    if (origins[value] != Origin::computed || element_count(node.shape) == 0) continue;
    if (node.is<Output>()) origins[node.operands[0]] = Origin::computed;
    for (const Value operand : node.operands) need(operand);
  }

  Program body{static_cast<const Signature&>(program_)};
  body.inputs.resize(frozen_.first_constant);
  const auto load = [&](Value constant) {
    body.graph.begin_call(std::nullopt);
    return body.graph.input(input_for(constant), {graph[constant].dtype, graph[constant].shape});
  };
  std::vector<Value> renamed(nodes_);
  for (Value value = 0; value < nodes_; ++value) {
    if (const auto found = packed_at.find(value); found != packed_at.end()) {
      const Packed& packed = *found->second;
      const Value weights = load(packed.weights);
      const auto shift = packed.shift ? std::optional(load(*packed.shift)) : std::nullopt;
      const std::vector<Value> ends = write_packed(
          packed, graph, {body.graph, renamed[packed.members[0].x(graph)]}, weights, shift);
      for (std::size_t i = 0; i < ends.size(); ++i) renamed[packed.members[i].end] = ends[i];
    } else if (origins[value] == Origin::stored) {
      renamed[value] = load(value);
    } else if (origins[value] == Origin::computed) {
      Node node = graph[value];
      if (element_count(node.shape) == 0) node = {node.dtype, node.shape, Empty{}};
      for (Value& operand : node.operands) operand = renamed[operand];
      body.graph.begin_call(node.call);
      renamed[value] = body.graph.add(std::move(node));
    }
  }
  for (const Value result : program_.results) body.results.push_back(renamed[result]);
  return body;
}

}  // namespace kiln::passes::constants
