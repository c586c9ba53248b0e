#include "runtime/passes/constants/census.h"

#include <algorithm>

#include "cache/bytes.h"
#include "runtime/core/layout.h"
#include "runtime/ir/print.h"
#include "runtime/passes/costs.h"
#include "runtime/passes/index_map.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::constants {
namespace {

double size_in_bytes(const Node& node) {
  return static_cast<double>(element_bytes({node.dtype, node.shape}));
}

/// Whether it is a view that no strides can express, such as some reshapes of a transpose.
bool needs_copy(const Graph& graph, const Node& view) {
  const Node& operand = graph[view.operands[0]];
  return view.is<Reshape>() && operand.is<Restride>() &&
         !strides_over(IndexMap::of_view(graph, operand), view.shape);
}

}  // namespace

std::string without_operands(Node node) {
  node.operands.clear();
  return to_string(node);
}

Census::Census(const Program& program, const Frozen& frozen)
    : graph_(program.graph),
      frozen_(frozen),
      is_result_(graph_.size()),
      readers_(graph_.size()),
      is_multiplied_(graph_.size()) {
  for (const Value result : program.results) is_result_[result] = true;
  for (Value value = graph_.size(); value-- > 0;) {
    const Node& node = graph_[value];
    if (!is_live(value) || element_count(node.shape) == 0) continue;
    const bool passes_on = is_multiplied_[value] && (node.is_view() || node.is_arithmetic());
    for (const Value operand : node.operands) {
      readers_[operand].push_back(value);
      if (passes_on || node.is<Contract>()) is_multiplied_[operand] = true;
    }
  }
  catch_up();
}

void Census::catch_up() {
  is_multiplied_.resize(graph_.size());
  while (facts_.size() < graph_.size()) facts_.push_back(examine(facts_.size()));
}

bool Census::may_be_constant(const Node& node) const {
  if (const auto* input = node.as<Input>()) return input->index >= frozen_.first_constant;
  if (node.call && frozen_.varies[*node.call]) return false;
  if (const auto* number = node.as<Number>()) return !number->input;
  return !node.is<DataLength>() &&
         std::ranges::all_of(node.operands, [&](Value operand) { return is_constant(operand); });
}

Census::Facts Census::examine(Value value) const {
  const Node& node = graph_[value];
  if (!may_be_constant(node)) return {};
  std::string recipe = without_operands(node);
  double bytes = 0;
  for (const Value operand : node.operands) {
    recipe += digest(operand);
    bytes += facts_[operand].bytes;
  }
  if (node.is_view() && bytes > 0)
    bytes *= std::min(size_in_bytes(node) / size_in_bytes(graph_[node.operands[0]]), 1.0);
  const bool repays = element_count(node.shape) > 0 && repays_storing(value, bytes);
  return {cache::digest_of(recipe), repays, repays ? size_in_bytes(node) : bytes};
}

bool Census::repays_storing(Value value, double bytes_read) const {
  const Node& node = graph_[value];
  // These take a kernel of their own.
  if (node.is<Input, Reduce, Scatter, Contract, Opaque, Output>()) return true;
  // What comes from indices and numbers alone is nearly free, and attention looks through a mask.
  if (bytes_read == 0) return false;
  if (node.is<Concat, Resample>()) return true;
  const double growth = size_in_bytes(node) - bytes_read;
  if (node.is_view()) return growth <= 0 && needs_copy(graph_, node);
  if (node.is<Cast>() && size_of(node.dtype) > size_of(graph_[node.operands[0]].dtype))
    return false;
  // Quantised weights stay as small as they are. Anything else may save a launch.
  return growth <= (is_multiplied_[value] ? 0 : launch_bytes);
}

}  // namespace kiln::passes::constants
