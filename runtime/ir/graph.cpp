#include "runtime/ir/graph.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"

namespace kiln::ir {

Value Graph::add(Node node) {
  check_shape(node.shape, node.dtype);
  node.call = call_;
  nodes_.push_back(std::move(node));
  return nodes_.size() - 1;
}

Value Graph::input(std::size_t index, const TensorSpec& spec) {
  return add({spec.dtype, spec.shape, Input{index}});
}

Value Graph::number(const Number& number) { return add({number.dtype, {}, number}); }

Value Graph::iota(const Dims& shape, const Iota& iota) { return add({DType::int64, shape, iota}); }

Dims Graph::broadcast_together(std::span<Value> operands) {
  Dims shape;
  for (const Value operand : operands) shape = broadcast_shapes(shape, nodes_[operand].shape);
  // These belong to no operator, since many may come to share one.
  const std::optional<std::size_t> call = std::exchange(call_, std::nullopt);
  for (Value& operand : operands) operand = broadcast(operand, shape);
  call_ = call;
  return shape;
}

Value Graph::apply(const Functor& functor, DType result, std::vector<Value> operands,
                   std::vector<DType> types) {
  const Dims shape = broadcast_together(operands);
  return add({result, shape, Apply{functor, std::move(types)}, std::move(operands)});
}

Value Graph::lookup(const Functor& functor, Apply::Touches touches, DType result,
                    std::vector<Value> operands) {
  const Dims shape =
      broadcast_together(std::span(operands).subspan(touches == Apply::Touches::table ? 1 : 0));
  Apply lookup{functor, {}, touches};
  for (const Value operand : operands) lookup.types.push_back(nodes_[operand].dtype);
  return add({result, shape, std::move(lookup), std::move(operands)});
}

Value Graph::cast(Value value, DType dtype) {
  return add({dtype, nodes_[value].shape, Cast{}, {value}});
}

Value Graph::widen(Value value, DType dtype) {
  return add({dtype, nodes_[value].shape, Cast{false}, {value}});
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
      reject("the shape {} does not broadcast to {}", kiln::to_string(from),
             kiln::to_string(shape));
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

Value Graph::slice(Value value, std::size_t axis, std::int64_t start, std::int64_t count,
                   std::int64_t step) {
  Restride how = identity(value);
  how.axes[axis].step = count > 1 ? step : 1;
  how.origin[axis] = start;
  Dims shape = nodes_[value].shape;
  shape[axis] = count;
  return restride(value, std::move(shape), std::move(how));
}

Value Graph::reshape(Value value, const Dims& shape) {
  if (nodes_[value].is<Reshape>()) value = nodes_[value].operands[0];
  return shape == nodes_[value].shape ? value
                                      : add({nodes_[value].dtype, shape, Reshape{}, {value}});
}

Value Graph::reduce(Reduce reduce, DType result, std::vector<Value> operands) {
  Dims shape = nodes_[operands[0]].shape;
  std::erase_if(reduce.axes, [&](std::size_t axis) { return std::exchange(shape[axis], 1) <= 1; });
  return add({result, std::move(shape), std::move(reduce), std::move(operands)});
}

Value Graph::gather(Value value, Value indices, std::size_t axis) {
  Dims shape = nodes_[value].shape;
  const bool has_none = shape[axis] == 0;
  const Dims& picked = nodes_[indices].shape;
  shape.insert(shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis)), picked.begin(),
               picked.end());
  if (has_none && std::ranges::count(shape, 0) == 0)
    reject("every index is out of range for an axis of 0");
  return add({nodes_[value].dtype, std::move(shape), Gather{axis}, {value, indices}});
}

Value Graph::gather_elements(Value value, Value indices, std::size_t axis) {
  Dims from = nodes_[value].shape;
  const std::int64_t extent = std::exchange(from[axis], 1);
  const Dims shape = broadcast_shapes(from, nodes_[indices].shape);
  if (extent == 0 && element_count(shape) > 0)
    reject("every index is out of range for an axis of 0");
  from = shape;
  from[axis] = extent;
  return add({nodes_[value].dtype,
              shape,
              Gather{axis, true},
              {broadcast(value, from), broadcast(indices, shape)}});
}

Value Graph::scatter(Value value, Value updates, Value shifts, std::size_t axis) {
  if (element_count(nodes_[updates].shape) == 0) return value;
  return add({nodes_[value].dtype,
              nodes_[value].shape,
              Scatter{axis},
              {value, updates, broadcast(shifts, nodes_[updates].shape)}});
}

Value Graph::resample(Value value, Resample how, DType result) {
  if (how.axes.empty()) return nodes_[value].dtype == result ? value : widen(value, result);
  Dims shape = nodes_[value].shape;
  for (const auto& [axis, sampling] : how.axes) shape[axis] = sampling.to();
  return add({result, std::move(shape), std::move(how), {value}});
}

Value Graph::concat(std::vector<Value> pieces, std::size_t axis) {
  const Value first = pieces[0];
  Dims shape = nodes_[first].shape;
  std::int64_t total = 0;
  for (const Value piece : pieces) {
    const Dims& own = nodes_[piece].shape;
    if (own.size() == shape.size()) total += shape[axis] = own[axis];
    if (own != shape)
      reject("the shapes {} and {} must agree apart from axis {}",
             kiln::to_string(nodes_[first].shape), kiln::to_string(own), axis);
  }
  shape[axis] = total;
  std::erase_if(pieces, [&](Value piece) { return nodes_[piece].shape[axis] == 0; });
  if (pieces.size() < 2) return pieces.empty() ? first : pieces[0];
  return add({nodes_[first].dtype, std::move(shape), Concat{axis}, std::move(pieces)});
}

Value Graph::contract(Contract contract, Value a, Value b, DType result, const Dims& shape) {
  return add({result, shape, std::move(contract), {a, b}});
}

std::vector<Value> Graph::opaque(const Opaque& opaque, std::vector<Value> operands) {
  const std::vector<TensorSpec>& outputs = opaque.outputs;
  std::vector values = {add({outputs[0].dtype, outputs[0].shape, opaque, std::move(operands)})};
  for (std::size_t i = 1; i < outputs.size(); ++i)
    values.push_back(add({outputs[i].dtype, outputs[i].shape, Output{i}, {values[0]}}));
  return values;
}

Value Graph::with_length(Value value, Value count, std::string attribute) {
  return add(
      {nodes_[value].dtype, nodes_[value].shape, DataLength{std::move(attribute)}, {value, count}});
}

}  // namespace kiln::ir
