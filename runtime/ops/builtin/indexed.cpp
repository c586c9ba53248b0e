// Operators that read, write or search by index.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// The adjoint of a gather: `values` has the indices' axes from `axis` on, and the result has
/// `rows` there.
Expr scatter_add(const Expr& values, const Expr& indices, std::size_t axis, std::int64_t rows) {
  check_has_rows(indices, rows);
  Dims shape = values.shape();
  const auto first = shape.begin() + static_cast<std::ptrdiff_t>(axis);
  shape.insert(shape.erase(first, first + std::ssize(indices.shape())), rows);
  check_shape(shape, values.dtype());
  if (values.size() == 0) return values.constant(0).broadcast(shape);
  return Grouping(indices, rows)
      .sum(values.around(axis, axis + indices.shape().size()))
      .reshape(shape);
}

Values lower_gather(Call& call) {
  const Expr x = call.input(0);
  return {x.gather(call.integers(1), call.axis_of(x.value())).value()};
}

std::vector<Expr> gather_gradient(Backward& b) {
  const Expr x = b.call.input(0);
  const std::size_t axis = b.call.axis_of(x.value());
  return {scatter_add(b.stored_g.dtype() == x.dtype() ? b.stored_g : b.g, b.call.integers(1), axis,
                      x.shape()[axis])};
}

Values lower_one_hot(Call& call) {
  const Expr indices = call.integers(0);
  const std::int64_t depth = call.extent("depth");
  check_has_rows(indices, depth);
  Dims column = indices.shape();
  Dims shape = column;
  column.push_back(1);
  shape.push_back(depth);
  check_shape(shape, call.dtype());
  const Expr hot = checked("check_index", DType::int64,
                           {indices.reshape(column), call.constant(depth, DType::int64)});
  return {hot.test(logic("equal"), Expr::flat_index(call.graph, {depth})).as(call.dtype()).value()};
}

Values lower_sparse_to_dense(Call& call) {
  const Expr indices = call.integers(0);
  const Expr values = call.input(1);
  const std::size_t rank = indices.shape().size();
  if (values.shape().size() < rank ||
      !std::equal(indices.shape().begin(), indices.shape().end(), values.shape().begin()))
    reject("the values' shape {} must start with the indices', {}", to_string(values.shape()),
           to_string(indices.shape()));
  if (call.has("rows") || indices.size() == 0)
    return {scatter_add(values, indices, 0, call.has("rows") ? call.extent("rows") : 0).value()};
  // Only the number of rows is found here. The caller comes back with it.
  Dims none(values.shape().begin() + static_cast<std::ptrdiff_t>(rank), values.shape().end());
  none.insert(none.begin(), 0);
  const Expr last = Rows(indices)
                        .reduce("Max", indices.as(DType::int64), {})
                        .reshape({})
                        .map(selection("clip"), {0, INT64_MAX - 1});
  return {call.graph.with_length(values.constant(0).broadcast(none).value(), (last + 1).value(),
                                 "rows")};
}

Values lower_find(Call& call) {
  const Expr index = call.integers(0);
  const Expr queries = call.integers(1);
  if (index.shape().size() != 1)
    reject("the index must be a vector, not of the shape {}", to_string(index.shape()));
  const Expr missing = call.constant(call.integer("missing"), DType::int64);
  if (index.size() == 0) return {missing.broadcast(queries.shape()).value()};
  const DType dtype =
      std::holds_alternative<Bare>(call.arguments[1]) && index.dtype() == DType::uint64
          ? DType::uint64
          : promote(index.dtype(), queries.dtype());
  const Expr wanted = call.input(1, dtype);
  // The sort is stable, so the last of equal keys is also the last in the index.
  const std::vector<Expr> table = sorted(index.as(dtype), 0, {.positions = true});
  const Expr last =
      look_up("count_up_to", DType::int64, {table[0], missing.constant(index.size()), wanted}) - 1;
  const Expr exists = last.test(logic("greater_equal"), 0);
  const Expr found =
      exists &
      look_up("take_if", dtype, {table[0], exists, last, wanted}).test(logic("equal"), wanted);
  return {look_up("take_if", DType::int64, {table[1], found, last, missing}).value()};
}

}  // namespace

void add_indexed_rows(Table& table) {
  using namespace samples;
  table.group = Group::indexing;
  // clang-format off
  table.add("gather", "The slices of x at these indices along an axis, as NumPy's take", {"x", "indices"},
            {{"axis", Type::integer, 0}}, lower_gather)
      .backward({gather_gradient}).linear().takes_float8().sample({embeddings, embedding_indices}, {{"axis", 0}});
  table.add("one_hot", "1 at each index along a new last axis, and 0 elsewhere", {"indices"},
            {required("depth", Type::integer), {"dtype", Type::dtype, DType::float32}}, lower_one_hot)
      .takes(Accepts::integers).sample({indices({row_count}, row_length)}, {{"depth", row_length}, {"dtype", "int64"}});
  table.add("sparse_to_dense", "Zeros, with each of the values added to the row at its index", {"indices", "values"},
            {{"rows", Type::integer}}, lower_sparse_to_dense)
      .error(accumulated).sample({embedding_indices, embeddings}, {{"rows", embedding_count}});
  table.add("find", "The last position of each query in the index, or missing", {"index", "queries"},
            {{"missing", Type::integer, -1}}, lower_find)
      .takes(Accepts::integers).sample({embedding_indices, embedding_indices});
  // clang-format on
}

}  // namespace kiln::ops
