// Operators that normalise a row by its own reductions, and their gradients.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/spatial.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

Rows softmax_rows(const Call& call, const Expr& x) {
  // A tensor of rank 0 is a row of one.
  const std::size_t axis =
      resolve_axis(call.integer("axis"), std::max<std::size_t>(x.shape().size(), 1));
  return {x, Dims(x.shape().empty() ? 0 : 1, static_cast<std::int64_t>(axis))};
}

Expr softmax_of(const Rows& rows, const Expr& x, bool logarithm) {
  const Expr lowered = x - rows.reduce("Max", x, 0);
  const Expr weights = lowered.map(activation("softmax_weight"));
  const Expr total = rows.sum_or(weights, "Weights", x);
  return logarithm ? lowered - total.map(elementary("log"))
                   : weights * total.map(quotient("reciprocal"));
}

Operator softmax_operator(const char* name, const char* summary, bool logarithm) {
  const auto lower = [logarithm](Call& call) {
    const Expr x = call.input(0, compute_type(call.floating_type()));
    return Values{softmax_of(softmax_rows(call, x), x, logarithm).as(call.floating_type()).value()};
  };
  const auto rule = [logarithm](Backward& b) {
    const Expr given = b.input(0);
    const Rows rows = softmax_rows(b.call, given);
    const Expr y = !b.from_output ? softmax_of(rows, given, false)
                   : logarithm    ? given.map(activation("softmax_weight"))
                                  : given;
    return std::vector{logarithm ? b.g - y * rows.sum(b.g) : y * (b.g - rows.sum(b.g * y))};
  };
  return {name,  summary,      {"x"},           {{"axis", Type::integer, -1}},
          lower, Accepts::all, {rule, "result"}};
}

Expr inverse_deviation(const Call& call, const Expr& variance) {
  require(call.real("eps") >= 0, "eps >= 0");
  return (variance + call.number("eps")).map(elementary("rsqrt"));
}

/// The steps of layer_norm, or without `centres` of rms_norm, before the weight.
struct RowNorm {
  RowNorm(const Call& call, const Expr& x, bool centres)
      : RowNorm(call, x, centres, axes_from(call.axis_of(x.value()), x.shape().size())) {}
  RowNorm(const Call& call, const Expr& x, bool centres, Dims axes)
      : rows(x, std::move(axes)),
        centres(centres),
        centred(centres ? x - rows.mean(x) : x),
        factor(inverse_deviation(
            call, (centres ? rows.sum_or(centred * centred, "Welford", x) : rows.sum(x * x)) /
                      rows.length())) {}

  /// Those for x, the weight and the bias. `weighted` is g times the weight.
  std::vector<Expr> gradients(const Expr& g, const Expr& weighted) const {
    const Expr slope = rows.mean(weighted * centred) * (factor * factor);
    const Expr level = centres ? weighted - rows.mean(weighted) : weighted;
    return {(level - centred * slope) * factor, g * (centred * factor), g};
  }

  Rows rows;
  bool centres;
  Expr centred;
  Expr factor;
};

Values lower_row_norm(Call& call, bool centres) {
  const DType dtype = call.floating_type();
  const Expr x = call.input(0, compute_type(dtype));
  const RowNorm norm(call, x, centres);
  Expr y = norm.centred * norm.factor;
  for (std::size_t i = 1; i < call.arguments.size(); ++i) {
    y = i == 1 ? y * call.arguments[i] : y + call.arguments[i];
    if (y.shape() != x.shape())
      reject("the {} does not broadcast to x, which is {}", i == 1 ? "weight" : "bias",
             to_string(x.shape()));
  }
  return {y.as(dtype).value()};
}

std::vector<Expr> row_norm_gradient(Backward& b, bool centres) {
  const RowNorm norm(b.call, b.input(0), centres);
  return norm.gradients(b.g, b.call.arguments.size() > 1 ? b.g * b.call.arguments[1] : b.g);
}

/// An image as [batch, groups, a group's channels, pixels], or with the pixels second.
class Groups {
 public:
  Groups(const Call& call, const Dims& image) : call_(call) {
    require(image.size() >= 2, "an x with a batch and channels");
    const std::size_t axis = channel_axis(call, image.size());
    const std::int64_t groups = call.integer("groups");
    channels_ = image[axis];
    if (groups < 1 || channels_ % groups != 0)
      reject("{} channels do not divide into {} groups", channels_, groups);
    Dims pixels = image;
    pixels[0] = pixels[axis] = 1;
    shape_ = {image[0], groups, channels_ / groups};
    pixel_axis_ = axis == 1 ? 3 : 1;
    shape_.insert(shape_.begin() + pixel_axis_, element_count(pixels));
  }

  Expr of(const Expr& image) const { return image.reshape(shape_); }
  RowNorm norm(const Expr& image) const {
    return {call_, of(image), true, {pixel_axis_ == 1 ? 1 : 2, 3}};
  }
  /// The weight or the bias, lined up with the image.
  Expr per_channel(std::size_t argument, DType dtype) const {
    const Expr values = call_.input(argument, dtype);
    if (values.shape() != Dims{channels_} && !values.shape().empty())
      reject("the {} must have the shape [{}], not {}", argument == 1 ? "weight" : "bias",
             channels_, to_string(values.shape()));
    Dims shape = shape_;
    shape[0] = shape[static_cast<std::size_t>(pixel_axis_)] = 1;
    return values.broadcast({channels_}).reshape(shape);
  }
  Expr sum_by_channel(const Expr& terms) const {
    return Rows(terms, {0, pixel_axis_}).sum(terms).reshape({channels_});
  }

 private:
  const Call& call_;
  Dims shape_;
  std::int64_t channels_ = 0;
  std::int64_t pixel_axis_ = 0;
};

Values lower_group_norm(Call& call) {
  // The weight and bias of 16-bit data are often float32, and do not widen it.
  const Expr x = call.input(0, compute_type(call.floating_type()));
  const Groups groups(call, x.shape());
  const RowNorm norm = groups.norm(x);
  const std::size_t given = call.arguments.size();
  const Expr scale = given > 1 ? norm.factor * groups.per_channel(1, x.dtype()) : norm.factor;
  const Expr y = given > 2 ? norm.centred.map(arithmetic("multiply_add"),
                                              {scale, groups.per_channel(2, x.dtype())})
                           : norm.centred * scale;
  return {y.reshape(x.shape()).as(call.floating_type(1)).value()};
}

std::vector<Expr> group_norm_gradient(Backward& b) {
  const Groups groups(b.call, b.g.shape());
  const Expr g = groups.of(b.g);
  const Expr weighted = b.call.arguments.size() > 1 ? g * groups.per_channel(1, g.dtype()) : g;
  const std::vector<Expr> terms = groups.norm(b.input(0)).gradients(g, weighted);
  return {terms[0].reshape(b.g.shape()), groups.sum_by_channel(terms[1]),
          groups.sum_by_channel(terms[2])};
}

}  // namespace

void add_norms_rows(Table& table) {
  using namespace samples;
  const AttributeRule last_axis{"axis", Type::integer, -1};
  table.group = Group::normalisation;
  // clang-format off
  table.add(softmax_operator("softmax", "exp(x) over its sum along an axis", false)).error(accumulated).sample({matrix}, {{"axis", 1}});
  table.add(softmax_operator("log_softmax", "log(softmax(x))", true)).error(accumulated).sample({matrix}, {{"axis", 1}});
  table.add("layer_norm", "(x - mean) / sqrt(variance + eps) * weight + bias, over the axes from axis on", {"x", "weight?", "bias?"},
            {last_axis, {"eps", Type::number, 1e-5}}, [](Call& call) { return lower_row_norm(call, true); })
      .error(accumulated).backward({[](Backward& b) { return row_norm_gradient(b, true); }})
      .sample({matrix, one_row, one_row}, {{"axis", 1}});
  table.add("rms_norm", "x / sqrt(mean(x * x) + eps) * weight, over the axes from axis on", {"x", "weight?"},
            {last_axis, {"eps", Type::number, 1e-6}}, [](Call& call) { return lower_row_norm(call, false); })
      .error(accumulated).backward({[](Backward& b) { return row_norm_gradient(b, false); }}).sample({matrix, one_row});
  const SampleInput channels = normal({side});
  const Sized groups(32, 3);
  table.add("group_norm", "(x - mean) / sqrt(variance + eps) * weight + bias, over each group of channels of each image", {"x", "weight?", "bias?"},
            {required("groups", Type::integer), {"eps", Type::number, 1e-5}, layout_attribute()}, lower_group_norm)
      .error(accumulated).backward({group_norm_gradient})
      .sample({images, channels, channels}, {{"groups", groups}, {"layout", "nchw"}})
      .sample({images, channels, channels}, {{"groups", groups}, {"layout", "nhwc"}});
  // clang-format on
}

}  // namespace kiln::ops
