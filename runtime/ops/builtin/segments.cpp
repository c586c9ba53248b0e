// Operators over segments that a vector of lengths marks out.

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// A length that is out of range is reported, and counts as 0.
Expr lengths_up_to(Call& call, std::int64_t most) {
  const Expr lengths = call.integers(call.arguments.size() - 1);
  if (lengths.shape().size() != 1)
    reject("the lengths must be a vector, not of the shape {}", to_string(lengths.shape()));
  return checked("check_length", DType::int64,
                 {lengths.as(DType::int64), call.constant(most, DType::int64)});
}

/// Whether the segments that have these ends, of which there is at least one, make up `total`.
Expr add_up_to(const Expr& ends, std::int64_t total) {
  return checked("check_total", DType::boolean,
                 {ends.slice(0, ends.size() - 1, 1), ends.constant(total)});
}

void check_has_lengths(const Expr& lengths, std::int64_t total) {
  if (lengths.size() == 0 && total > 0) reject("the lengths add up to 0, not {}", total);
}

Values lower_lengths_pad(Call& call) {
  const Expr data = call.input(0);
  const std::int64_t length = call.integer("length");
  require(length >= 1, "length >= 1");
  require(!data.shape().empty(), "data with rows");
  const Expr lengths = lengths_up_to(call, length);
  check_has_lengths(lengths, data.shape()[0]);
  check_shape({lengths.size(), length}, data.dtype());
  Dims shape = data.shape();
  Dims column(shape.size(), 1);
  column[0] = shape[0] = lengths.size() * length;
  check_shape(shape, data.dtype());
  // The default is all ones in a dtype with no sign.
  const Expr padding = call.real("value") == -1 ? call.constant(-1, DType::int64).as(data.dtype())
                                                : data.constant(call.number("value"));
  if (lengths.size() == 0) return {data.value()};

  const Dims each = {lengths.size(), 1};
  const Expr ends = running_sum(lengths, 0);
  const Expr step = Expr::flat_index(call.graph, {length});
  const Expr is_data =
      step.test(logic("less"), lengths.reshape(each)) & add_up_to(ends, data.shape()[0]);
  const Expr rows = is_data.choose((ends - lengths).reshape(each) + step, -1).reshape({shape[0]});
  const Expr taken = data.shape()[0] == 0 ? padding.broadcast(shape) : data.gather(rows, 0);
  return {rows.reshape(column).test(logic("less"), 0).choose(padding, taken).value()};
}

Values lower_reverse_packed_segments(Call& call) {
  const Expr data = call.input(0);
  const Dims& shape = data.shape();
  require(shape.size() >= 2, "data with steps and a batch");
  const Expr lengths = lengths_up_to(call, shape[0]);
  if (lengths.size() != shape[1])
    reject("there are {} lengths for a batch of {}", lengths.size(), shape[1]);
  const Dims places = {shape[0], shape[1]};
  const Expr step = Expr::index_along(call.graph, places, 0);
  const Expr from = step.test(logic("less"), lengths).choose(lengths - 1 - step, step);
  Dims rows(shape.begin() + 1, shape.end());
  rows[0] *= shape[0];
  return {data.reshape(rows)
              .gather(from * shape[1] + Expr::index_along(call.graph, places, 1), 0)
              .value()};
}

Values lower_lengths_range(Call& call) {
  const DType dtype = call.integers(0).dtype();
  const Expr lengths = lengths_up_to(call, limits::tensor_bytes);
  const Expr place = Expr::flat_index(call.graph, {call.has("size") ? call.extent("size") : 0});
  check_has_lengths(lengths, place.size());
  if (lengths.size() == 0) return {place.as(dtype).value()};
  const Expr ends = running_sum(lengths, 0);
  // Without a size, only the total is found here. The caller comes back with it.
  if (!call.has("size"))
    return {call.graph.with_length(place.as(dtype).value(),
                                   ends.slice(0, ends.size() - 1, 1).reshape({}).value(), "size")};
  const Expr before =
      look_up("count_up_to", DType::int64, {ends, ends.constant(ends.size()), place});
  const Expr start =
      look_up("take_if", DType::int64,
              {ends, before.test(logic("greater"), 0), before - 1, ends.constant(0)});
  return {add_up_to(ends, place.size()).choose(place - start, 0).as(dtype).value()};
}

}  // namespace

void add_segments_rows(Table& table) {
  using namespace samples;
  // All are equal, so that their sum is known.
  constexpr SampleInput fours = uniform({embedding_count / 4}, 4, 5, "int64");
  table.group = Group::segments;
  // clang-format off
  table.add("lengths_pad", "The segments of data's rows, each followed by value up to length", {"data", "lengths"},
            {required("length", Type::integer), {"value", Type::element, -1}}, lower_lengths_pad)
      .sample({embeddings, fours}, {{"length", 6}});
  table.add("reverse_packed_segments", "data, which is steps by batch, with the first lengths[b] steps of each b reversed",
            {"data", "lengths"}, {}, lower_reverse_packed_segments)
      .sample({normal({side, batch, row_length}), indices({batch}, side + 1)});
  table.add("lengths_range", "0 to length - 1 for each length, end to end", {"lengths"}, {{"size", Type::integer}}, lower_lengths_range)
      .takes(Accepts::integers).sample({fours}, {{"size", embedding_count}});
  // clang-format on
}

}  // namespace kiln::ops
