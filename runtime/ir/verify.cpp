#include "runtime/ir/verify.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ir/print.h"

namespace kiln::ir {
namespace {

/// Each call is true if a node of that kind is sound.
struct NodeRules {
  const Program& program;
  const Node& node;

  const Node& operand(std::size_t i) const { return program.graph[node.operands[i]]; }
  bool takes(std::size_t count) const { return node.operands.size() == count; }
  bool is_like(const TensorSpec& spec) const {
    return node.dtype == spec.dtype && node.shape == spec.shape;
  }
  bool is_like_apart_from(std::size_t axis, const Node& other) const {
    Dims shape = other.shape;
    if (axis >= std::min(shape.size(), node.shape.size())) return false;
    shape[axis] = node.shape[axis];
    return is_like({other.dtype, shape});
  }

  bool operator()(const Input& input) const {
    const auto* spec = input.index < program.inputs.size()
                           ? std::get_if<TensorSpec>(&program.inputs[input.index])
                           : nullptr;
    return takes(0) && spec != nullptr && is_like(*spec);
  }
  bool operator()(const Empty& /*empty*/) const {
    return takes(0) && element_count(node.shape) == 0;
  }
  bool operator()(const Number& number) const { return takes(0) && is_like({number.dtype, {}}); }
  bool operator()(const Iota& iota) const {
    return takes(0) && node.dtype == DType::int64 && iota.steps.size() == node.shape.size();
  }
  bool operator()(const Apply& apply) const {
    for (std::size_t i = apply.touches == Apply::Touches::table ? 1 : 0; i < node.operands.size();
         ++i) {
      if (operand(i).shape != node.shape) return false;
    }
    return takes(apply.types.size());
  }
  bool operator()(const Cast& /*cast*/) const { return takes(1) && operand(0).shape == node.shape; }
  bool operator()(const Reshape& /*reshape*/) const {
    return takes(1) && operand(0).dtype == node.dtype &&
           element_count(operand(0).shape) == element_count(node.shape);
  }

  bool operator()(const Restride& restride) const {
    if (!takes(1) || operand(0).dtype != node.dtype || restride.axes.size() != node.shape.size() ||
        restride.origin.size() != operand(0).shape.size())
      return false;
    for (const auto [axis, step] : restride.axes) {
      if (step != 0 && axis >= restride.origin.size()) return false;
    }
    for (std::size_t own = 0; own < restride.origin.size() && element_count(node.shape) > 0;
         ++own) {
      Dims steps;
      for (const auto [axis, step] : restride.axes) steps.push_back(axis == own ? step : 0);
      const Reach reach = reach_of(node.shape, steps);
      if (restride.origin[own] + reach.begin < 0 ||
          restride.origin[own] + reach.end > operand(0).shape[own])
        return false;
    }
    return true;
  }

  bool operator()(const Reduce& reduce) const {
    if (!takes(reduce.in_one_pass ? 2 : 1) || !std::ranges::is_sorted(reduce.axes)) return false;
    Dims shape = operand(0).shape;
    for (const std::size_t axis : reduce.axes) {
      if (axis >= shape.size() || std::exchange(shape[axis], 1) == 1) return false;
    }
    return shape == node.shape && operand(node.operands.size() - 1).shape == operand(0).shape;
  }

  bool operator()(const Gather& gather) const {
    if (!takes(2) || gather.axis >= operand(0).shape.size()) return false;
    if (gather.by_element)
      return is_like_apart_from(gather.axis, operand(0)) && operand(1).shape == node.shape;
    Dims shape = operand(0).shape;
    shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(gather.axis)),
                 operand(1).shape.begin(), operand(1).shape.end());
    return is_like({operand(0).dtype, shape});
  }

  bool operator()(const Scatter& scatter) const {
    return takes(3) && is_like({operand(0).dtype, operand(0).shape}) &&
           is_like_apart_from(scatter.axis, operand(1)) && operand(2).dtype == DType::int64 &&
           operand(2).shape == operand(1).shape;
  }

  bool operator()(const Resample& resample) const {
    if (!takes(1) || resample.axes.empty()) return false;
    Dims shape = operand(0).shape;
    for (const auto& [axis, sampling] : resample.axes) {
      if (axis >= shape.size() || std::exchange(shape[axis], sampling.to()) != sampling.from())
        return false;
    }
    return shape == node.shape &&
           (resample.axes[0].sampling.blends() || node.dtype == operand(0).dtype);
  }

  bool operator()(const Concat& concat) const {
    std::int64_t total = 0;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      Dims shape = operand(i).shape;
      if (concat.axis >= std::min(shape.size(), node.shape.size()) || shape[concat.axis] == 0)
        return false;
      total += std::exchange(shape[concat.axis], node.shape[concat.axis]);
      if (!is_like({operand(i).dtype, shape})) return false;
    }
    return node.operands.size() > 1 && total == node.shape[concat.axis];
  }

  bool operator()(const Contract& contract) const {
    Dims kept = contract.space;
    kept.resize(contract.kept);
    return takes(2) && operand(0).dtype == operand(1).dtype &&
           element_count(kept) == element_count(node.shape) &&
           contract.coordinates[0].size() == operand(0).shape.size() &&
           contract.coordinates[1].size() == operand(1).shape.size();
  }

  bool operator()(const Opaque& opaque) const { return is_like(opaque.outputs.at(0)); }
  bool operator()(const Output& output) const {
    const Opaque* opaque = takes(1) ? operand(0).as<Opaque>() : nullptr;
    return opaque != nullptr && output.index < opaque->outputs.size() &&
           is_like(opaque->outputs[output.index]);
  }
  bool operator()(const DataLength& /*length*/) const {
    return takes(2) && is_like({operand(0).dtype, operand(0).shape}) && operand(1).shape.empty();
  }
};

}  // namespace

void expect(bool holds, std::string_view place, std::string_view rule) {
  if (!holds) fail(ErrorKind::internal, "the verifier refuses {}: {}", place, rule);
}

void verify(const Program& program) {
  for (Value value = 0; value < program.graph.size(); ++value) {
    const Node& node = program.graph[value];
    const std::string place = fmt::format("%{} = {}", value, to_string(node));
    expect(std::ranges::all_of(node.operands, [&](Value operand) { return operand < value; }),
           place, "a node follows its operands");
    expect(std::visit(NodeRules{program, node}, node.what), place, "a node fits its operands");
  }
  expect(program.results.size() == program.outputs.size(), "the results", "each output has one");
  for (std::size_t i = 0; i < program.results.size(); ++i) {
    const Value result = program.results[i];
    expect(result < program.graph.size() &&
               NodeRules{program, program.graph[result]}.is_like(program.outputs[i]),
           fmt::format("result {}", i), "it has its output's dtype and shape");
  }
}

}  // namespace kiln::ir
