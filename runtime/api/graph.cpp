#include <kiln/graph.h>

#include <mutex>

#include "runtime/api/runtime.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/engine/folded.h"
#include "runtime/engine/tensor.h"
#include "runtime/ops/computation.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/registry.h"
#include "runtime/user/definition.h"

namespace kiln {

/// Values are numbered here in the order in which they were made. A Computation numbers them by
/// kind.
struct detail::GraphState {
  enum class Role { input, frozen, constant, result };

  std::size_t add(Role role, const ops::Argument& value) {
    roles.push_back(role);
    values.push_back(value);
    return values.size() - 1;
  }

  std::mutex mutex;
  Computation computation;
  std::vector<Role> roles;
  std::vector<Tensor> frozen;
  /// The calls so far, lowered, for their errors and their outputs' shapes. Each length is at
  /// its longest.
  ir::Graph lowered;
  std::vector<ops::Argument> values;
  /// What each marker stands for in `lowered`.
  Dims longest_values;
  /// Of the definitions that it has used, by name.
  std::map<std::string, std::string> digests;
};

struct detail::NodeState {
  std::shared_ptr<const GraphState> graph;
  std::size_t number;
  DType dtype;
  Dims shape;
};

namespace {

using detail::GraphState;
using Role = GraphState::Role;

Node add_node(const std::shared_ptr<GraphState>& graph, Role role, const ops::Argument& value) {
  const auto* tensor = std::get_if<ir::Value>(&value);
  return make_handle<Node>(std::make_shared<const detail::NodeState>(
      detail::NodeState{graph, graph->add(role, value), ops::result_type(graph->lowered, {value}),
                        tensor != nullptr ? graph->lowered[*tensor].shape : Dims()}));
}

std::size_t number_of(const Node& node, const GraphState& graph) {
  if (state_of(node).graph.get() != &graph) reject("a node belongs to another graph");
  return state_of(node).number;
}

/// A name means one thing in a graph, as it does in the graph's record.
ops::SharedOperator users_row_for(GraphState& graph, std::string_view op) {
  ops::SharedOperator row = ops::registry().find_users(op);
  if (row &&
      graph.digests.emplace(op, row->definition->digest).first->second != row->definition->digest)
    reject("{} has been defined anew since this graph first called it; make a new graph", op);
  return row;
}

/// With its constant tensors.
std::pair<Computation, std::vector<Tensor>> computation_of(GraphState& graph, List<Node> outputs) {
  if (outputs.empty()) reject("a graph needs at least one output");
  const std::scoped_lock lock(graph.mutex);
  Computation computation = graph.computation;
  computation.frozen = graph.frozen.size();
  for (const Tensor& tensor : graph.frozen) computation.inputs.emplace_back(tensor.spec());
  const std::size_t inputs = computation.inputs.size();
  std::array<std::size_t, 4> next = {0, inputs - computation.frozen, inputs,
                                     inputs + computation.constants.size()};
  std::vector<std::size_t> renumbered;
  for (const Role role : graph.roles)
    renumbered.push_back(next.at(static_cast<std::size_t>(role))++);
  for (Computation::Step& step : computation.steps) {
    for (std::size_t& input : step.inputs) input = renumbered[input];
  }
  for (const Node& output : outputs)
    computation.results.push_back(renumbered[number_of(output, graph)]);
  if (computation.steps.empty()) reject("the graph has no operator");
  return {std::move(computation), graph.frozen};
}

}  // namespace

DType Node::dtype() const { return state_of(*this).dtype; }
const Dims& Node::shape() const { return state_of(*this).shape; }

Graph::Graph() { detail::HandleAccess::of(*this) = std::make_shared<GraphState>(); }

Length Graph::length(std::string_view name, std::int64_t least, std::int64_t most) const {
  GraphState& graph = state_of(*this);
  const std::scoped_lock lock(graph.mutex);
  std::vector<NamedLength>& lengths = graph.computation.lengths;
  const NamedLength length{std::string(name), least, most};
  check_length(length, lengths);
  lengths.push_back(length);
  graph.computation.names_lengths = true;
  graph.longest_values = graph.computation.expressions.with_values(longest(lengths));
  return Length(marker_of(lengths.size() - 1));
}

Length Graph::length(std::string_view expression) const {
  GraphState& graph = state_of(*this);
  const std::scoped_lock lock(graph.mutex);
  Computation& computation = graph.computation;
  if (computation.lengths.empty())
    reject("the graph has no length yet, which {} could name", quote(expression));
  const std::int64_t marker =
      computation.expressions.marker_for(std::string(expression), computation.lengths);
  graph.longest_values = computation.expressions.with_values(longest(computation.lengths));
  return Length(marker);
}

Node Graph::input(const OperandSpec& spec) const {
  GraphState& graph = state_of(*this);
  const std::scoped_lock lock(graph.mutex);
  OperandSpec checked = spec;
  if (auto* tensor = std::get_if<TensorSpec>(&checked)) bind_lengths(*tensor, graph.longest_values);
  const ops::Argument value = lower_input(graph.lowered, checked, graph.computation.inputs.size());
  graph.computation.inputs.push_back(spec);
  return add_node(shared_state(*this), Role::input, value);
}

Node Graph::constant(const Tensor& tensor) const {
  GraphState& graph = state_of(*this);
  const std::scoped_lock lock(graph.mutex);
  const ir::Value value = graph.lowered.input(graph.values.size(), tensor.spec());
  graph.frozen.push_back(tensor);
  return add_node(shared_state(*this), Role::frozen, value);
}

std::vector<Node> Graph::call_many(std::string_view op, List<Argument> inputs,
                                   const Attributes& attributes) const {
  GraphState& graph = state_of(*this);
  const std::scoped_lock lock(graph.mutex);
  Computation::Step step{std::string(op), {}, attributes};
  step.users_row = users_row_for(graph, op);
  for (const Argument& input : inputs) {
    const auto* number = std::get_if<Scalar>(&input);
    step.inputs.push_back(number != nullptr ? graph.add(Role::constant, ops::Bare{*number})
                                            : number_of(std::get<Node>(input), graph));
    if (number != nullptr) graph.computation.constants.push_back(*number);
  }
  std::vector<Node> outputs;
  Computation::Step bound = step;
  bind_lengths(bound.attributes, graph.longest_values);
  for (const ir::Value result :
       lower_step(graph.lowered, bound, graph.values, ops::usual_wave_size))
    outputs.push_back(add_node(shared_state(*this), Role::result, result));
  step.outputs = outputs.size();
  graph.computation.steps.push_back(std::move(step));
  return outputs;
}

Node Graph::call(std::string_view op, List<Argument> inputs, const Attributes& attributes) const {
  const std::vector<Node> outputs = call_many(op, inputs, attributes);
  if (outputs.size() != 1) reject("{} has {} outputs here; use call_many", op, outputs.size());
  return outputs[0];
}

Plan Runtime::prepare(const Graph& graph, List<Node> outputs, List<TensorSpec> layouts) const {
  auto described = computation_of(state_of(graph), outputs);
  described.first.outputs.assign(layouts.begin(), layouts.end());
  const std::vector<Tensor>& constants = described.second;
  detail::RuntimeState& runtime = state_of(*this);
  for (const Tensor& tensor : constants) {
    const Driver& home = *state_of(tensor).stream->driver;
    if (!home.same_device(*runtime.driver))
      reject("a constant is on {}, and the plan on {}", home.info().id, device().id);
  }
  const Computation folded = fold(std::move(described.first), runtime.driver->target());
  Plan plan = prepare_plan(*this, folded);
  runtime.constants.make(folded, [&](std::size_t number) { return constants[number]; });
  return plan;
}

}  // namespace kiln
