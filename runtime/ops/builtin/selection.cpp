// The largest or smallest few elements along an axis.

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// A row this short is sorted more quickly than a wave selects from it. Fitted on an H100.
constexpr std::int64_t longest_sorted_row = 32;

/// The values and the positions, for each row of a matrix.
std::vector<Expr> top_of_rows(const Expr& rows, std::int64_t k, bool largest) {
  const Dims shape = {rows.shape()[0], k};
  const std::int64_t length = rows.shape()[1];
  const Sorting sorting{.descending = largest, .positions = true};
  if (length <= longest_sorted_row || 2 * k > length || k > Selection::most) {
    const std::vector<Expr> all = sorted(rows, 1, sorting);
    return {all[0].slice(1, 0, k), all[1].slice(1, 0, k)};
  }
  const Selection selection{largest, k <= Selection::most_sorted(rows.dtype())};
  std::vector<Expr> chosen = run(selection, {rows}, {{rows.dtype(), shape}, {DType::int64, shape}});
  if (selection.sorted) return chosen;
  const std::vector<Expr> in_order = sorted(chosen[0], 1, sorting);
  const Expr places = in_order[1] + Expr::index_along(rows.graph(), shape, 0) * k;
  return {in_order[0], chosen[1].reshape({chosen[1].size()}).gather(places, 0)};
}

Values lower_top_k(Call& call) {
  const Expr given = call.input(0);
  // A tensor of rank 0 is a row of one.
  const Expr x = given.shape().empty() ? given.reshape({1}) : given;
  const std::size_t axis = call.axis_of(x.value());
  const std::int64_t k = call.extent("k");
  if (k > x.shape()[axis]) reject("k is {}, and the axis has only {} elements", k, x.shape()[axis]);
  Dims shape = x.shape();
  shape[axis] = k;
  if (element_count(shape) == 0) {
    return values_of({x.slice(axis, 0, k), call.constant(0, DType::int64).broadcast(shape)});
  }
  std::vector<Expr> results = along_axis(
      x, axis, [&](const Expr& rows) { return top_of_rows(rows, k, call.flag("largest")); });
  if (given.shape().empty()) {
    for (Expr& result : results) result = result.reshape({});
  }
  return values_of(results);
}

}  // namespace

void add_selection_rows(Table& table) {
  using namespace samples;
  table.group = Group::order;
  // clang-format off
  table.add("top_k", "The k largest or smallest along an axis, in order, and their indices; among equals the lower index is first, and NaN is the largest",
            {"x"}, {required("k", Type::integer), {"axis", Type::integer, -1}, {"largest", Type::flag, true}}, lower_top_k)
      .sample({matrix}, {{"k", 50}});
  // clang-format on
}

}  // namespace kiln::ops
