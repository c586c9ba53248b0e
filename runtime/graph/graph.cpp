#include "runtime/graph/graph.h"

#include "runtime/core/error.h"
#include "runtime/core/layout.h"

namespace kiln::graph {

Value Graph::add(Node node) {
  check_shape(node.shape, node.dtype);
  node.step = step_;
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Value Graph::input(std::size_t index, const TensorSpec& spec) {
  return add({spec.dtype, spec.shape, Input{index, spec}});
}

Value Graph::number(const Number& number) { return add({number.dtype, {}, number}); }

Value Graph::apply(const Functor& functor, DType result, std::vector<Value> operands,
                   std::vector<DType> types) {
  Dims shape;
  for (const Value operand : operands) shape = broadcast_shapes(shape, nodes_[operand].shape);
  for (Value& operand : operands) operand = broadcast(operand, shape);
  return add({result, shape, Apply{functor, std::move(types)}, std::move(operands)});
}

Value Graph::cast(Value value, DType dtype) {
  return add({dtype, nodes_[value].shape, Cast{}, {value}});
}

Restride Graph::identity(Value value) const {
  Restride how{{}, Dims(nodes_[value].shape.size())};
  for (std::size_t axis = 0; axis < how.origin.size(); ++axis) how.axes.push_back({axis, 1});
  return how;
}

Value Graph::restride(Value value, Dims shape, Restride how) {
  return add({nodes_[value].dtype, std::move(shape), std::move(how), {value}});
}

Value Graph::broadcast(Value value, const Dims& shape, std::size_t first_axis) {
  const Dims& from = nodes_[value].shape;
  if (from == shape) return value;
  Restride how{std::vector<Restride::Axis>(shape.size()), Dims(from.size())};
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from.size() > shape.size() || (from[axis] != 1 && from[axis] != shape[first_axis + axis])) {
      reject("the shape {} does not broadcast to {}", to_string(from), to_string(shape));
    }
    if (from[axis] != 1) how.axes[first_axis + axis] = {axis, 1};
  }
  return restride(value, shape, std::move(how));
}

Value Graph::broadcast(Value value, const Dims& shape) {
  return broadcast(value, shape, shape.size() - nodes_[value].shape.size());
}

Value Graph::transpose(Value value, const Dims& order) {
  Restride how = identity(value);
  Dims shape;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    how.axes[axis].axis = static_cast<std::size_t>(order[axis]);
    shape.push_back(nodes_[value].shape[how.axes[axis].axis]);
  }
  return restride(value, std::move(shape), std::move(how));
}

Value Graph::reverse(Value value, const Dims& axes) {
  Restride how = identity(value);
  for (const std::int64_t each : axes) {
    const auto axis = static_cast<std::size_t>(each);
    how.axes[axis].step = -1;
    how.origin[axis] = nodes_[value].shape[axis] - 1;
  }
  return restride(value, nodes_[value].shape, std::move(how));
}

}  // namespace kiln::graph
