// Operators that join tensors, or cut them up.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Values promoted_pieces(Call& call) {
  Values pieces;
  DType dtype = DType::boolean;
  for (std::size_t i = 0; i < call.arguments.size(); ++i)
    dtype = promote(dtype, call.dtype(pieces.emplace_back(call.tensor(i))));
  for (Value& piece : pieces) {
    if (call.dtype(piece) != dtype) piece = call.graph.cast(piece, dtype);
  }
  return pieces;
}

Values lower_concat(Call& call) {
  const Values pieces = promoted_pieces(call);
  return {call.graph.concat(pieces, call.axis_of(pieces[0]))};
}

Values lower_stack(Call& call) {
  Values pieces = promoted_pieces(call);
  const Dims each = call.shape(pieces[0]);
  const std::size_t axis = resolve_axis(call.integer("axis"), each.size() + 1);
  Dims shape = each;
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  for (Value& piece : pieces) {
    if (call.shape(piece) != each)
      reject("the shapes {} and {} differ", to_string(each), to_string(call.shape(piece)));
    piece = call.graph.reshape(piece, shape);
  }
  return {call.graph.concat(pieces, axis)};
}

Dims equal_parts(std::int64_t extent, std::int64_t parts) {
  if (parts > static_cast<std::int64_t>(limits::operands))
    fail(ErrorKind::limit, "{} parts are past the limit of {}", parts, limits::operands);
  if (parts < 1 || extent % parts != 0)
    reject("an axis of {} does not divide into {} equal parts", extent, parts);
  return Dims(static_cast<std::size_t>(parts), extent / parts);
}

Values cut(Call& call, Value x, const Dims& sizes) {
  if (sizes.size() > limits::operands)
    fail(ErrorKind::limit, "{} parts are past the limit of {}", sizes.size(), limits::operands);
  const std::size_t axis = call.axis_of(x);
  const std::int64_t extent = call.shape(x)[axis];
  Values parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > extent - start) break;
    parts.push_back(call.graph.slice(x, axis, start, size));
    start += size;
  }
  if (parts.empty() || parts.size() != sizes.size() || start != extent)
    reject("the sizes {} do not make up an axis of {}", to_string(sizes), extent);
  return parts;
}

Values lower_split(Call& call) {
  if (call.has("sizes") == call.has("parts"))
    reject("it needs one of the attributes 'sizes' and 'parts'");
  const Value x = call.tensor(0);
  return cut(call, x,
             call.has("sizes")
                 ? call.list("sizes")
                 : equal_parts(call.shape(x)[call.axis_of(x)], call.integer("parts")));
}

Values lower_glu(Call& call) {
  const Value x = call.tensor(0);
  const Values halves = cut(call, x, equal_parts(call.shape(x)[call.axis_of(x)], 2));
  const DType dtype = call.floating_type();
  const auto half = [&](std::size_t i) {
    return Expr(call.graph, halves[i]).as(compute_type(dtype));
  };
  return {(half(0) * half(1).map(activation("sigmoid"))).as(dtype).value()};
}

std::vector<Expr> glu_gradient(Backward& b) {
  const Expr x = b.input(0);
  const std::size_t axis = b.call.axis_of(x.value());
  const std::int64_t half = x.shape()[axis] / 2;
  const Expr gate = x.slice(axis, half, half);
  const Expr first = b.g * gate.map(activation("sigmoid"));
  const Expr second =
      (b.g * x.slice(axis, 0, half)).map(activation_gradient("sigmoid_backward"), {gate});
  // In their final dtype, the halves are written straight to the output.
  const DType dtype = b.call.input(0).dtype();
  return {{x.graph(), x.graph().concat(values_of({first.as(dtype), second.as(dtype)}), axis)}};
}

}  // namespace

void add_pieces_rows(Table& table) {
  using namespace samples;
  const AttributeRule axis{"axis", Type::integer, 0};
  table.group = Group::pieces;
  // clang-format off
  table.add("concat", "The inputs end to end along an axis", {"x..."}, {axis}, lower_concat).takes_float8().sample({matrix, matrix}, {{"axis", 1}});
  table.add("stack", "The inputs side by side along a new axis", {"x..."}, {axis}, lower_stack).takes_float8().sample({matrix, matrix}, {{"axis", 1}});
  table.add("split", "x cut along an axis, into these sizes or this many equal parts", {"x"},
            {axis, {"sizes", Type::list}, {"parts", Type::integer}}, lower_split)
      .takes_float8().sample({matrix}, {{"axis", 1}, {"parts", 2}});
  table.add("glu", "The first half of x along an axis, times the sigmoid of the second", {"x"}, {{"axis", Type::integer, -1}}, lower_glu)
      .error({5, "plus 1e-30 of the first half"}).backward({glu_gradient}).sample({matrix}, {}, normal({row_count, row_length / 2}));
  // clang-format on
}

}  // namespace kiln::ops
