// Reductions, and the operators that normalise a row by them.

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/functors.h"
#include "runtime/ops/typing.h"

namespace kiln::ops {
namespace {

DType floating_type(DType dtype) { return is_float(dtype) ? dtype : DType::float32; }

/// Registers have 32 bits, and a narrower integer would be extended again at every step.
DType accumulator_type(DType dtype) {
  return kind_of(dtype) == Kind::integer && size_of(dtype) < 4 ? DType::int32 : compute_type(dtype);
}

/// Arithmetic and reductions over some axes of a tensor, in one type.
class Rows {
 public:
  Rows(Call& call, Value x, Dims axes, DType dtype)
      : graph_(call.graph), shape_(call.shape(x)), axes_(std::move(axes)), dtype_(dtype) {
    std::ranges::sort(axes_);
    for (const std::int64_t axis : axes_)
      length_ *= std::exchange(shape_[static_cast<std::size_t>(axis)], 1);
  }

  std::int64_t length() const { return length_; }

  Value apply(const Functor& functor, const std::vector<Argument>& arguments) const {
    return apply_as(graph_, functor, dtype_, arguments);
  }

  /// `if_empty` is the result for a row with no elements, where there is one.
  Value reduce(const std::string& reducer, Value x, std::optional<Scalar> if_empty) const {
    if (length_ == 1 && reducer != "Spread") return graph_.widen(x, dtype_);
    if (length_ > 0)
      return graph_.reduce({"", reducer}, x, axes_, accumulator_type(dtype_), dtype_);
    if (!if_empty && element_count(shape_) > 0)
      reject("an empty axis has no {}", reducer == "Max" ? "maximum" : "minimum");
    return graph_.broadcast(value_of(graph_, Bare{if_empty.value_or(0)}, dtype_), shape_);
  }

  /// The sum of `terms`, which is also what `reducer` makes of `x` in one pass.
  Value sum_or(Value terms, const std::string& reducer, Value x) const {
    if (length_ < 2) return reduce("Sum", terms, 0);
    return graph_.reduce({"", "Sum"}, terms, axes_, accumulator_type(dtype_), dtype_,
                         reduce(reducer, x, 0));
  }

  Value mean(Value x) const {
    return apply(arithmetic("divide"), {reduce("Sum", x, 0), Bare{length_}});
  }

  Value position(const std::string& reducer, Value x) const {
    if (length_ == 0) reject("an empty axis has no position");
    return graph_.reduce({"", reducer}, x, axes_, accumulator_type(dtype_), DType::int64);
  }

  /// A result without the reduced axes, unless the call keeps them.
  Values finish(const Call& call, Value result) const {
    Dims shape = shape_;
    for (auto axis = axes_.rbegin(); axis != axes_.rend() && !call.flag("keepdims"); ++axis)
      shape.erase(shape.begin() + *axis);
    return {graph_.reshape(result, shape)};
  }

 private:
  graph::Graph& graph_;
  /// With the reduced axes as 1.
  Dims shape_;
  Dims axes_;
  DType dtype_;
  std::int64_t length_ = 1;
};

/// uint8 goes to int64, as in PyTorch; the wider unsigned types to uint64, as in NumPy.
DType total_type(DType dtype) {
  if (is_float(dtype)) return dtype;
  return is_signed_integer(dtype) || size_of(dtype) == 1 ? DType::int64 : DType::uint64;
}

DType own_type(DType dtype) { return dtype; }
DType truth_type(DType /*dtype*/) { return DType::boolean; }

using Reduction = std::function<Value(const Call&, const Rows&, Value)>;

Operator over_axes(const char* name, std::string_view summary, DType (*type_for)(DType),
                   const Reduction& reduction, std::vector<AttributeRule> attributes = {}) {
  attributes.insert(attributes.begin(), {{"axes", Type::list}, {"keepdims", Type::flag, false}});
  return {name, summary, {"x"}, std::move(attributes), [=](Call& call) {
            const Value x = call.tensor(0);
            const Rows rows(call, x, call.axes_or_all(x), type_for(call.dtype(x)));
            return rows.finish(call, reduction(call, rows, x));
          }};
}

Reduction by(const std::string& reducer, std::optional<Scalar> if_empty) {
  return [=](const Call& /*call*/, const Rows& rows, Value x) {
    return rows.reduce(reducer, x, if_empty);
  };
}

Value mean_of(const Call& /*call*/, const Rows& rows, Value x) { return rows.mean(x); }

Value variance_of(const Call& call, const Rows& rows, Value x) {
  const double freedom =
      std::max(static_cast<double>(rows.length()) - to_double(call.number("correction")), 0.0);
  return rows.apply(arithmetic("divide"), {rows.reduce("Spread", x, 0), Bare{freedom}});
}

Operator position_of(const char* name, std::string_view summary, const std::string& reducer) {
  return {name,
          summary,
          {"x"},
          {{"axis", Type::integer}, {"keepdims", Type::flag, false}},
          [=](Call& call) {
            const Value x = call.tensor(0);
            const Rows rows(call, x,
                            call.has("axis") ? Dims{static_cast<std::int64_t>(call.axis_of(x))}
                                             : call.axes_or_all(x),
                            call.dtype(x));
            return rows.finish(call, rows.position(reducer, x));
          }};
}

Values softmax_of(Call& call, bool logarithm) {
  const Value x = call.tensor(0);
  // A tensor of rank 0 is a row of one.
  const std::size_t axis =
      resolve_axis(call.integer("axis"), std::max<std::size_t>(call.shape(x).size(), 1));
  const Rows rows(call, x, Dims(call.shape(x).empty() ? 0 : 1, static_cast<std::int64_t>(axis)),
                  floating_type(call.dtype(x)));
  const Value lowered = rows.apply(arithmetic("subtract"), {x, rows.reduce("Max", x, 0)});
  const Value weights = rows.apply(activation("softmax_weight"), {lowered});
  const Value total = rows.sum_or(weights, "Weights", x);
  if (logarithm)
    return {rows.apply(arithmetic("subtract"), {lowered, rows.apply(elementary("log"), {total})})};
  return {
      rows.apply(arithmetic("multiply"), {weights, rows.apply(arithmetic("reciprocal"), {total})})};
}

Values norm_of(Call& call, bool centred) {
  Value x = call.tensor(0);
  if (!(to_double(call.number("eps")) >= 0)) reject("it needs eps >= 0");
  const Dims shape = call.shape(x);
  Dims axes(shape.size() - call.axis_of(x));
  std::iota(axes.begin(), axes.end(), call.axis_of(x));
  const Rows rows(call, x, axes, floating_type(result_type(call.graph, call.arguments)));
  const Value given = x;
  if (centred) x = rows.apply(arithmetic("subtract"), {x, rows.mean(x)});
  const Value squares = rows.apply(arithmetic("square"), {x});
  const Value total =
      centred ? rows.sum_or(squares, "Spread", given) : rows.reduce("Sum", squares, 0);
  const Value spread = rows.apply(
      arithmetic("add"),
      {rows.apply(arithmetic("divide"), {total, Bare{rows.length()}}), Bare{call.number("eps")}});
  x = rows.apply(arithmetic("multiply"), {x, rows.apply(elementary("rsqrt"), {spread})});
  for (std::size_t i = 1; i < call.arguments.size(); ++i) {
    x = rows.apply(arithmetic(i == 1 ? "multiply" : "add"), {x, call.arguments[i]});
    if (call.shape(x) != shape)
      reject("the {} does not broadcast to x, which is {}", i == 1 ? "weight" : "bias",
             to_string(shape));
  }
  return {x};
}

}  // namespace

std::vector<Operator> reduction_operators() {
  const AttributeRule last_axis{"axis", Type::integer, -1};
  // clang-format off
  return {
      over_axes("sum", "The sum over these axes; all if absent", total_type, by("Sum", 0)),
      over_axes("mean", "The mean over these axes", floating_type, mean_of),
      over_axes("prod", "The product over these axes", total_type, by("Product", 1)),
      over_axes("max", "The largest over these axes; NaN if any is", own_type, by("Max", {})),
      over_axes("min", "The smallest over these axes; NaN if any is", own_type, by("Min", {})),
      over_axes("any", "Whether any is non-zero, over these axes", truth_type, by("Max", false)),
      over_axes("all", "Whether all are non-zero, over these axes", truth_type, by("Min", true)),
      over_axes("variance", "The squared deviations over these axes, divided by count - correction",
                floating_type, variance_of, {{"correction", Type::number, 0}}),
      position_of("argmax", "The first index of the largest; in flat order if axis is absent", "ArgMax"),
      position_of("argmin", "The first index of the smallest; in flat order if axis is absent", "ArgMin"),

      {"softmax", "exp(x) over its sum along an axis", {"x"}, {last_axis},
       [](Call& call) { return softmax_of(call, false); }},
      {"log_softmax", "log(softmax(x))", {"x"}, {last_axis},
       [](Call& call) { return softmax_of(call, true); }},
      {"layer_norm", "(x - mean) / sqrt(variance + eps) * weight + bias, over the axes from axis on",
       {"x", "weight?", "bias?"}, {last_axis, {"eps", Type::number, 1e-5}},
       [](Call& call) { return norm_of(call, true); }},
      {"rms_norm", "x / sqrt(mean(x * x) + eps) * weight, over the axes from axis on",
       {"x", "weight?"}, {last_axis, {"eps", Type::number, 1e-6}},
       [](Call& call) { return norm_of(call, false); }},
  };
  // clang-format on
}

}  // namespace kiln::ops
