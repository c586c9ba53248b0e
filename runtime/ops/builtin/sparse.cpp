// Updates of the rows that some indices name. In place, they touch no other row.

#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/ordering.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

/// `update` takes a matrix with a row for each index, and a column of how often that index occurs.
Values update_rows(Call& call, const std::function<Expr(const Expr&, const Expr&)>& update) {
  const Expr x = call.input(0);
  if (!is_float(x.dtype()))
    reject("it does not take {}; cast the inputs first", name_of(x.dtype()));
  require(!x.shape().empty(), "an x with rows");
  const Expr indices = call.integers(1);
  const std::int64_t rows = x.shape()[0];
  check_has_rows(indices, rows);
  if (indices.size() == 0 || x.size() == 0) return {x.value()};

  const Expr matrix = x.reshape({rows, x.size() / rows});
  const Grouping grouping(indices, rows);
  const Expr keys = grouping.keys.as(DType::int64);
  const Expr named =
      matrix.gather(keys.map(selection("minimum"), {rows - 1}), 0).as(compute_type(x.dtype()));
  const Expr repeats = (grouping.count_below(keys + 1) - grouping.count_below(keys))
                           .reshape({keys.size(), 1})
                           .as(named.dtype());
  const Expr updated = update(named, repeats).as(x.dtype());
  return {run(RowReplacement{}, {matrix, grouping.keys, updated}, {{x.dtype(), matrix.shape()}})[0]
              .reshape(x.shape())
              .value()};
}

Values lower_sparse_normalize(Call& call) {
  require(call.real("norm") >= 0, "norm >= 0");
  return update_rows(call, [&](const Expr& rows, const Expr& /*repeats*/) {
    const Expr size = Rows(rows, {1}).sum(rows * rows).map(elementary("sqrt"));
    const Expr factor = size.constant(call.number("norm")) / (size + 1e-12);
    return rows * (call.flag("use_max_norm") ? size.test(logic("less_equal"), call.number("norm"))
                                                   .choose(size.constant(1), factor)
                                             : factor);
  });
}

/// An index that occurs n times applies n times, which has a closed form.
Values lower_sparse_lp_regularize(Call& call) {
  require(call.real("p") == 1 || call.real("p") == 2, "a p of 1 or 2");
  const double lambda = call.real("lambda");
  require(lambda >= 0 && (call.real("p") == 1 || lambda <= 1),
          "lambda >= 0, and for a p of 2 lambda <= 1");
  return update_rows(call, [&](const Expr& rows, const Expr& repeats) {
    if (call.real("p") == 1) return rows.map(activation("soft_shrink"), {repeats * lambda});
    return rows * (repeats * std::log1p(-lambda)).map(elementary("exp"));
  });
}

}  // namespace

void add_sparse_rows(Table& table) {
  using namespace samples;
  table.group = Group::sparse;
  // clang-format off
  table.add("sparse_normalize", "x with the indexed rows scaled to this norm; with use_max_norm, only those beyond it", {"x", "indices"},
            {{"norm", Type::number, 1}, {"use_max_norm", Type::flag, true}}, lower_sparse_normalize)
      .takes(Accepts::floats).error(accumulated).sample({embeddings, embedding_indices});
  table.add("sparse_lp_regularize", "x with a row times 1 - lambda for each index; for a p of 1, moved toward 0 by lambda", {"x", "indices"},
            {{"p", Type::number, 2}, {"lambda", Type::number, 1e-5}}, lower_sparse_lp_regularize)
      .takes(Accepts::floats).error(accumulated).sample({embeddings, embedding_indices});
  // clang-format on
}

}  // namespace kiln::ops
