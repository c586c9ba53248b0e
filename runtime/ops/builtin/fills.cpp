// Tensors made from attributes alone.

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Values lower_full(Call& call) {
  return {call.constant(call.number("value"), call.dtype()).broadcast(call.list("shape")).value()};
}

Values lower_arange(Call& call) {
  const bool whole =
      std::ranges::all_of(std::array{"start", "stop", "step"}, [&](const char* name) {
        return kind_of(call.number(name)) == Kind::integer && fits(call.number(name), DType::int64);
      });
  require(call.real("step") != 0, "a step other than 0");
  double count = std::ceil((call.real("stop") - call.real("start")) / call.real("step"));
  if (whole) {
    const __int128_t step = call.integer("step");
    const __int128_t distance = __int128_t{call.integer("stop")} - call.integer("start");
    const __int128_t steps = (distance + step + (step > 0 ? -1 : 1)) / step;
    count = static_cast<double>(steps);
  }
  require(std::isfinite(count), "a finite start, stop and step");
  if (count > static_cast<double>(limits::tensor_bytes))
    fail(ErrorKind::limit, "{} elements are past the limit of {} bytes", count,
         limits::tensor_bytes);
  const Expr index =
      Expr::flat_index(call.graph, {static_cast<std::int64_t>(std::max(count, 0.0))});
  const Expr values =
      index.as(whole ? DType::int64 : DType::float64) * call.number("step") + call.number("start");
  return {call.graph.cast(values.value(), call.has("dtype") ? call.dtype()
                                          : whole           ? DType::int64
                                                            : DType::float32)};
}

Values lower_diagonal_fill(Call& call) {
  const Dims& shape = call.list("shape");
  check_shape(shape, call.dtype());
  require(shape.size() == 2 ||
              (shape.size() > 2 && std::ranges::count(shape, shape[0]) == std::ssize(shape)),
          "a shape of two extents, or of more that are equal");
  Expr row = Expr::index_along(call.graph, shape, 0);
  // A tall matrix starts its diagonal again, after a row with none of it.
  if (shape[0] > shape[1] + 1) row = row.map(division("remainder"), {shape[1] + 1});
  Expr on_diagonal = row.test(logic("equal"), Expr::index_along(call.graph, shape, 1));
  for (std::size_t axis = 2; axis < shape.size(); ++axis)
    on_diagonal =
        on_diagonal & row.test(logic("equal"), Expr::index_along(call.graph, shape, axis));
  return {on_diagonal.choose(call.constant(call.number("value"), call.dtype()), 0).value()};
}

}  // namespace

void add_fills_rows(Table& table) {
  using namespace samples;
  const std::vector<AttributeRule> filled = {required("shape", Type::list),
                                             {"dtype", Type::dtype, DType::float32},
                                             {"value", Type::element, 0}};
  table.group = Group::fills;
  // clang-format off
  table.add("full", "value everywhere", {}, filled, lower_full)
      .takes_float8().sample({}, {{"value", 1}, {"shape", {row_count, row_length}}, {"dtype", "T"}});
  table.add("arange", "start, start + step and so on, up to but without stop; int64 if all three are whole, else float32", {},
            {{"start", Type::number, 0}, required("stop", Type::number), {"step", Type::number, 1}, {"dtype", Type::dtype}}, lower_arange)
      .sample({}, {{"stop", matrix_size}, {"dtype", "T"}});
  table.add("diagonal_fill", "value on the diagonal, and 0 elsewhere", {}, filled, lower_diagonal_fill)
      .sample({}, {{"value", 1}, {"shape", {row_count, row_length}}, {"dtype", "T"}});
  // clang-format on
}

}  // namespace kiln::ops
