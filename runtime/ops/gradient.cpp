#include "runtime/ops/gradient.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/rows.h"

namespace kiln::ops {
namespace {

/// Undoes a broadcast from `shape`.
Expr summed_to(const Expr& gradient, const Dims& shape) {
  const Expr whole = gradient.broadcast(broadcast_shapes(gradient.shape(), shape));
  const std::size_t added = whole.shape().size() - shape.size();
  Dims axes;
  for (std::size_t axis = 0; axis < whole.shape().size(); ++axis) {
    if (whole.shape()[axis] != (axis < added ? 1 : shape[axis - added]))
      axes.push_back(static_cast<std::int64_t>(axis));
  }
  return axes.empty() ? whole : Rows(whole, axes).sum(whole);
}

/// In its own dtype if it is a tensor of floats, else in `dtype`.
Expr incoming(Call& call, DType dtype, const Dims& shape) {
  const bool is_tensor =
      std::holds_alternative<Value>(call.arguments[0]) && is_float(call.input(0).dtype());
  const Expr g = is_tensor ? call.input(0) : call.input(0, dtype);
  return at_place("g", [&] { return (g.size() == 1 ? g.reshape({}) : g).broadcast(shape); });
}

Values lower_backward(const Operator& forward, Call& call) {
  const bool from_output = call.has("from_output") && call.flag("from_output");
  call.attributes.erase("from_output");
  std::optional<Expr> saved;
  if (!forward.gradient.saved.empty() && call.arguments.size() == call.op.inputs.size()) {
    saved = call.integers(call.arguments.size() - 1);
    call.arguments.pop_back();
  }
  std::vector given(call.arguments.begin() + 1, call.arguments.end());
  // A bare number has no gradient, unless there is nothing else.
  if (std::ranges::none_of(
          given, [](const Argument& each) { return std::holds_alternative<Value>(each); }))
    given[0] = call.tensor(1);
  if (from_output && forward.gradient.output == "mask")
    given[0] = call.input(1, call.floating_type(1)).value();
  const auto has_gradient = [&](const Argument& each) {
    return std::holds_alternative<Value>(each) && is_float(call.dtype(std::get<Value>(each)));
  };
  const auto refuse = [&] {
    reject("only floats have gradients, not {}", name_of(result_type(call.graph, given)));
  };
  if (std::ranges::none_of(given, has_gradient)) refuse();

  Call again(forward, call.graph, given, call.attributes);
  const Values outputs = forward.lower(again);
  const DType dtype =
      compute_type(as_float(result_type(call.graph, {call.arguments[0], outputs[0]})));
  const Expr stored = incoming(call, dtype, call.shape(outputs[0]));
  Backward backward{again, stored.as(dtype), stored, outputs, from_output, saved};
  const std::vector<Expr> gradients = forward.gradient.rule(backward);

  Values results;
  for (std::size_t i = 0; i < std::min(given.size(), gradients.size()); ++i) {
    if (!has_gradient(given[i])) continue;
    const Value input = std::get<Value>(given[i]);
    // Lowering may have given it more axes, to line it up with another.
    results.push_back(summed_to(gradients[i], call.shape(again.tensor(i)))
                          .reshape(call.shape(input))
                          .as(call.dtype(input))
                          .value());
  }
  if (results.empty()) refuse();
  return results;
}

}  // namespace

std::string backward_name(const Operator& forward) { return forward.name + "_backward"; }

Operator backward_of(const Operator& forward) {
  Operator op{backward_name(forward),
              "The gradient of " + forward.name + " for each float input",
              forward.inputs,
              forward.attributes,
              [&forward](Call& call) { return lower_backward(forward, call); },
              Accepts::floats};
  op.group = forward.group;
  op.error = forward.gradient.error;
  op.forward = &forward;
  op.inputs.insert(op.inputs.begin(), "g");
  if (!forward.gradient.saved.empty()) op.inputs.push_back(forward.gradient.saved);
  if (!forward.gradient.output.empty()) {
    static const AttributeRule from_output{"from_output", Type::flag, false};
    op.attributes.push_back(from_output);
    op.summary += fmt::format("; from_output takes the {} for x", forward.gradient.output);
  }
  return op;
}

}  // namespace kiln::ops
