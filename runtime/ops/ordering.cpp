#include "runtime/ops/ordering.h"

#include <bit>

#include "runtime/core/error.h"
#include "runtime/ops/formula/typing.h"

namespace kiln::ops {
namespace {

/// Swaps the last two axes of three.
Expr turned(const Expr& matrices) { return matrices.transpose({0, 2, 1}); }

std::vector<Expr> sorted_indices(const Expr& indices, std::int64_t rows) {
  const Expr valid =
      checked("check_index", DType::int64,
              {indices.reshape({indices.size()}), {indices.graph(), Bare{rows}, DType::int64}});
  const auto bits = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(rows)));
  return sorted(valid.as(bits <= 32 ? DType::uint32 : DType::uint64), 0,
                {.positions = true, .bits = bits});
}

}  // namespace

Expr running_sum(const Expr& x, std::size_t axis) {
  const DType dtype = total_type(x.dtype());
  if (x.shape()[axis] <= 1 || x.size() == 0) return x.as(dtype);
  const Expr lines = x.around(axis, axis + 1);
  const auto scan = [&](const Expr& each) {
    return run(RunningSums{}, {each}, {{dtype, each.shape()}})[0];
  };
  // A column has one thread. Where that leaves most of a GPU idle, two transposes are worth their
  // cost.
  const Dims& extents = lines.shape();
  if (extents[2] == 1 || extents[1] <= 256 || extents[0] * extents[2] >= (1 << 14))
    return scan(lines).reshape(x.shape());
  const Expr rows = scan(turned(lines).reshape({extents[0] * extents[2], extents[1], 1}));
  return turned(rows.reshape({extents[0], extents[2], extents[1]})).reshape(x.shape());
}

std::vector<Expr> along_axis(const Expr& x, std::size_t axis, const OfRows& of_rows) {
  const Expr lines = turned(x.around(axis, axis + 1));
  const Dims& extents = lines.shape();
  std::vector<Expr> results = of_rows(lines.reshape({extents[0] * extents[1], extents[2]}));
  for (Expr& result : results) {
    Dims shape = x.shape();
    shape[axis] = result.shape()[1];
    if (extents[1] != 1) result = turned(result.reshape({extents[0], extents[1], shape[axis]}));
    result = result.reshape(shape);
  }
  return results;
}

std::vector<Expr> sorted(const Expr& x, std::size_t axis, const Sorting& sorting) {
  return along_axis(x, axis, [&](const Expr& rows) {
    std::vector<TensorSpec> outputs;
    if (sorting.keys) outputs.push_back({x.dtype(), rows.shape()});
    if (sorting.positions) outputs.push_back({DType::int64, rows.shape()});
    return run(sorting, {rows}, outputs);
  });
}

Grouping::Grouping(const Expr& indices, std::int64_t rows)
    : Grouping(rows, sorted_indices(indices, rows)) {}

Expr Grouping::count_below(const Expr& bounds) const {
  return look_up("count_below", DType::int64,
                 {keys, order.constant(keys.size()), bounds.as(keys.dtype())});
}

Expr Grouping::starts() const { return count_below(Expr::flat_index(keys.graph(), {rows + 1})); }

Expr Grouping::sum(const Expr& matrices, const Expr& starts, DType dtype) const {
  return run(SegmentSums{}, {matrices, keys, order, starts},
             {{dtype, {matrices.shape()[0], starts.size() - 1, matrices.shape()[2]}}})[0];
}

void check_has_rows(const Expr& indices, std::int64_t rows) {
  if (rows == 0 && indices.size() > 0) reject("every index is out of range for an axis of 0");
}

}  // namespace kiln::ops
