// Reductions over any axes, and the positions of extremes.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/ops/formula/typing.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

DType own_type(DType dtype) { return dtype; }
DType truth_type(DType /*dtype*/) { return DType::boolean; }

Values without_axes(const Call& call, const Rows& rows, const Expr& result) {
  return {result.reshape(call.flag("keepdims") ? rows.shape() : rows.squeezed_shape()).value()};
}

using Reduction = std::function<Expr(const Call&, const Rows&, const Expr&)>;

Operator over_axes(const char* name, const char* summary, DType (*type_for)(DType),
                   const Reduction& reduction, std::vector<AttributeRule> attributes = {}) {
  attributes.insert(attributes.begin(), {{"axes", Type::list}, {"keepdims", Type::flag, false}});
  Operator op{name, summary, {"x"}, std::move(attributes), [=](Call& call) {
                const Expr x = call.input(0);
                const Rows rows(x, call.axes_or_all(x.value()));
                return without_axes(call, rows, reduction(call, rows, x.as(type_for(x.dtype()))));
              }};
  op.samples.push_back({{samples::matrix}, {{"axes", {1}}}, samples::one_column});
  return op;
}

Reduction by(const std::string& reducer, std::optional<Scalar> if_empty) {
  return [=](const Call& /*call*/, const Rows& rows, const Expr& x) {
    return rows.reduce(reducer, x, if_empty);
  };
}

Expr mean_of(const Call& /*call*/, const Rows& rows, const Expr& x) {
  return rows.mean(x.as(compute_type(x.dtype()))).as(x.dtype());
}

Expr variance_of(const Call& call, const Rows& rows, const Expr& x) {
  const double count = std::max(static_cast<double>(rows.length()) - call.real("correction"), 0.0);
  return (rows.spread(x) / count).as(call.floating_type());
}

Gradient sum_gradient(bool averages) {
  return {[averages](Backward& b) {
    const Expr x = b.input(0);
    const Rows rows(x, b.call.axes_or_all(x.value()));
    const Expr g = b.g.reshape(rows.shape());
    return std::vector{averages ? g * (1.0 / static_cast<double>(rows.length())) : g};
  }};
}

Operator position_of(const char* name, const char* summary, const std::string& reducer) {
  return {name,
          summary,
          {"x"},
          {{"axis", Type::integer}, {"keepdims", Type::flag, false}},
          [=](Call& call) {
            const Expr x = call.input(0);
            const Rows rows = call.has("axis")
                                  ? Rows(x, {static_cast<std::int64_t>(call.axis_of(x.value()))})
                                  : Rows(x);
            return without_axes(call, rows, rows.position(reducer, x));
          }};
}

}  // namespace

void add_reductions_rows(Table& table) {
  using namespace samples;
  table.group = Group::reductions;
  // clang-format off
  table.add(over_axes("sum", "The sum over these axes; all if absent", total_type, by("Sum", 0)))
      .error(accumulated).backward(sum_gradient(false)).linear();
  table.add(over_axes("mean", "The mean over these axes", as_float, mean_of)).error(accumulated).backward(sum_gradient(true)).linear();
  table.add(over_axes("prod", "The product over these axes", total_type, by("Product", 1)))
      .error({1, "plus 16 epsilons of the result, times the root of the count"});
  table.add(over_axes("max", "The largest over these axes; NaN if any is", own_type, by("Max", {})));
  table.add(over_axes("min", "The smallest over these axes; NaN if any is", own_type, by("Min", {})));
  table.add(over_axes("any", "Whether any is non-zero, over these axes", truth_type, by("Max", false)));
  table.add(over_axes("all", "Whether all are non-zero, over these axes", truth_type, by("Min", true)));
  table.add(over_axes("variance", "The squared deviations over these axes, divided by count - correction",
                      spread_type, variance_of, {{"correction", Type::number, 0}})).error(accumulated);
  table.add(position_of("argmax", "The first index of the largest; in flat order if axis is absent", "ArgMax")).sample({matrix}, {{"axis", 1}});
  table.add(position_of("argmin", "The first index of the smallest; in flat order if axis is absent", "ArgMin")).sample({matrix}, {{"axis", 1}});
  // clang-format on
}

}  // namespace kiln::ops
