// Operators that rearrange elements. Inside a graph they cost no kernel.

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Values lower_transpose(Call& call) {
  const Value x = call.tensor(0);
  Dims order = call.axes_or_all(x);
  if (!call.has("axes")) std::ranges::reverse(order);
  if (order.size() != call.shape(x).size()) {
    reject("the axes {} must name each of the {} axes", to_string(call.list("axes")),
           call.shape(x).size());
  }
  return {call.graph.transpose(x, order)};
}

Values lower_reverse(Call& call) {
  const Value x = call.tensor(0);
  return {call.graph.reverse(x, call.axes_or_all(x))};
}

Values lower_reshape(Call& call) {
  const Value x = call.tensor(0);
  Dims shape = call.list("shape");
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  if (std::ranges::count(shape, -1) > 0)
    reject("only one extent of {} may be -1", to_string(call.list("shape")));
  check_shape(shape, call.dtype(x));
  const std::int64_t size = element_count(call.shape(x));
  const bool ambiguous = unknown != shape.end() && element_count(shape) == 0;
  if (unknown != shape.end() && !ambiguous) *unknown = size / element_count(shape);
  if (ambiguous || element_count(shape) != size)
    reject("the shape {} cannot become {}", to_string(call.shape(x)),
           to_string(call.list("shape")));
  return {call.graph.reshape(x, shape)};
}

Values lower_squeeze(Call& call) {
  const Value x = call.tensor(0);
  const Dims axes = call.axes_or_all(x);
  Dims shape;
  for (std::size_t axis = 0; axis < call.shape(x).size(); ++axis) {
    const std::int64_t extent = call.shape(x)[axis];
    const bool named = std::ranges::count(axes, axis) > 0;
    if (named && extent != 1 && call.has("axes"))
      reject("axis {} of {} is not of extent 1", axis, to_string(call.shape(x)));
    if (!named || extent != 1) shape.push_back(extent);
  }
  return {call.graph.reshape(x, shape)};
}

Values lower_expand_dims(Call& call) {
  const Value x = call.tensor(0);
  Dims shape = call.shape(x);
  check_shape(Dims(shape.size() + call.list("axes").size(), 1), call.dtype(x));
  Dims axes = resolve_axes(call.list("axes"), shape.size() + call.list("axes").size());
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return {call.graph.reshape(x, shape)};
}

Values lower_broadcast_to(Call& call) {
  const Value x = call.tensor(0);
  return {call.graph.broadcast(x, call.list("shape"))};
}

/// Python's rules: a negative bound counts from the end, and one beyond the axis stops at its edge.
Values lower_slice(Call& call) {
  Value x = call.tensor(0);
  const Dims& starts = call.list("starts");
  const Dims& ends = call.list("ends");
  const Dims axes = resolve_axes(call.has("axes") ? call.list("axes") : axes_from(0, starts.size()),
                                 call.shape(x).size());
  const Dims steps = call.has("steps") ? call.list("steps") : Dims(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    reject("starts, ends, axes and steps must be of one length");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (steps[i] == 0) reject("a step cannot be 0");
    const std::int64_t extent = call.shape(x)[static_cast<std::size_t>(axes[i])];
    const std::int64_t step = std::clamp(steps[i], -extent - 1, extent + 1);
    const std::int64_t back = step < 0 ? 1 : 0;
    const auto bound = [&](std::int64_t given) {
      return std::clamp(given < 0 ? given + extent : given, -back, extent - back);
    };
    const std::int64_t distance = (bound(ends[i]) - bound(starts[i])) * (step < 0 ? -1 : 1);
    x = call.graph.slice(x, static_cast<std::size_t>(axes[i]), bound(starts[i]),
                         ceil_div(std::max<std::int64_t>(distance, 0), std::abs(step)), step);
  }
  return {x};
}

}  // namespace

void add_views_rows(Table& table) {
  using namespace samples;
  const AttributeRule axes{"axes", Type::list};
  const AttributeRule shape = required("shape", Type::list);
  table.group = Group::views;
  // clang-format off
  table.add("copy", "x, in the output's layout", {"x"}, {}, [](Call& call) { return Values{call.tensor(0)}; }).takes_float8().sample({elements});
  table.add("reshape", "x's elements in row-major order, in this shape; one extent may be -1", {"x"}, {shape}, lower_reshape)
      .takes_float8().sample({matrix}, {{"shape", {batch, -1}}});
  table.add("squeeze", "x without these axes of extent 1; all of them if absent", {"x"}, {axes}, lower_squeeze)
      .takes_float8().sample({normal({row_count, 1, row_length})});
  table.add("expand_dims", "x with axes of extent 1 at these places of the result", {"x"}, {required("axes", Type::list)}, lower_expand_dims)
      .takes_float8().sample({matrix}, {{"axes", {1}}});
  table.add("broadcast_to", "x repeated to this shape", {"x"}, {shape}, lower_broadcast_to)
      .backward({[](Backward& b) { return std::vector{b.g}; }}).linear().takes_float8().sample({one_row}, {{"shape", {row_count, row_length}}}, matrix);
  table.add("transpose", "x with its axes in this order; reversed if absent", {"x"}, {axes}, lower_transpose)
      .takes_float8().sample({matrix}, {{"axes", {1, 0}}});
  table.add("slice", "x[start:end:step] along each of these axes; the first ones if absent", {"x"},
            {required("starts", Type::list), required("ends", Type::list), axes, {"steps", Type::list}}, lower_slice)
      .takes_float8().sample({matrix}, {{"starts", {1, 3}}, {"ends", {row_count, row_length}}});
  table.add("reverse", "x backwards along these axes; all if absent", {"x"}, {axes}, lower_reverse).takes_float8().sample({matrix}, {{"axes", {1}}});
  // clang-format on
}

}  // namespace kiln::ops
