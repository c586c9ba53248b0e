// Batch normalisation, and its gradient.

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

enum BatchInput : std::size_t { scale_input = 1, bias_input, mean_input, variance_input };

/// The steps that the operator and its gradient share.
class BatchNorm {
 public:
  BatchNorm(Call& call, DType dtype)
      : x(call.input(0, dtype)),
        rows(x, all_but_channels(call, x)),
        mean(call.flag("training") ? rows.sum(x) * share(rows.length()) : given(call, mean_input)),
        centred(x - mean),
        variance(call.flag("training")
                     ? rows.sum_or(centred * centred, "Welford", x) * share(rows.length())
                     : given(call, variance_input)),
        inverse((variance + call.number("eps")).map(elementary("rsqrt"))),
        factor(inverse * given(call, scale_input)) {}

  static double share(std::int64_t count) { return 1.0 / static_cast<double>(count); }

  /// An input with a value for each channel, lined up with x.
  Expr given(Call& call, BatchInput which) const {
    const Expr values = call.input(which, x.dtype());
    const Dims wanted = rows.squeezed_shape();
    if (values.shape() != wanted && !values.shape().empty())
      reject("the {} must have the shape {}, not {}", call.op.inputs[which], to_string(wanted),
             to_string(values.shape()));
    return values.broadcast(wanted).reshape(rows.shape());
  }

  Expr x;
  Rows rows;
  Expr mean, centred, variance, inverse, factor;

 private:
  static Dims all_but_channels(const Call& call, const Expr& x) {
    require(x.shape().size() >= 2, "an x with a batch and channels");
    Dims axes = axes_from(0, x.shape().size());
    std::erase(axes, channel_axis(call, x.shape().size()));
    return axes;
  }
};

Values lower_batch_norm(Call& call) {
  require(call.real("eps") >= 0, "eps >= 0");
  const double momentum = call.real("momentum");
  require(momentum >= 0 && momentum <= 1, "0 <= momentum <= 1");
  // The statistics of 16-bit data are often float32, and do not widen it.
  const DType dtype = call.floating_type(1);
  const BatchNorm norm(call, compute_type(call.floating_type()));
  const Expr y = (norm.centred * norm.factor + norm.given(call, bias_input)).as(dtype);
  if (!call.flag("training")) return {y.value()};

  const auto count = static_cast<double>(norm.rows.length());
  require(count != 1, "more than one value for each channel in training");
  const auto updated = [&](BatchInput which, const Expr& batch) {
    const Expr old = norm.given(call, which);
    return (count == 0 ? old : old * momentum + batch * (1 - momentum))
        .reshape(norm.rows.squeezed_shape())
        .as(as_float(call.input(which).dtype()));
  };
  return values_of({y, updated(mean_input, norm.mean),
                    updated(variance_input, norm.variance * (count / (count - 1)))});
}

std::vector<Expr> batch_norm_gradient(Backward& b) {
  const BatchNorm norm(b.call, b.g.dtype());
  const Rows& rows = norm.rows;
  const auto flat = [&](const Expr& each) { return each.reshape(rows.squeezed_shape()); };
  const Expr total = rows.sum(b.g);
  const Expr zero = b.g.constant(0);
  if (b.g.size() == 0) return {b.g, zero, zero, zero, zero};
  if (!b.call.flag("training")) {
    const Expr along = rows.sum(b.g * norm.centred) * norm.inverse;
    return {b.g * norm.factor, flat(along), flat(total), flat(-(total * norm.factor)),
            flat(along * norm.factor * norm.inverse * -0.5)};
  }
  // Measured from one of the channel's own elements, the sum need not wait for the mean, and is as
  // free of cancellation.
  Expr origin = norm.x;
  for (std::size_t axis = 0; axis < rows.shape().size(); ++axis)
    origin = origin.slice(axis, 0, rows.shape()[axis]);
  const Expr along =
      (rows.sum(b.g * (norm.x - origin)) - (norm.mean - origin) * total) * norm.inverse;
  const double share = BatchNorm::share(rows.length());
  const Expr slope = along * norm.inverse * share;
  return {(b.g - total * share - norm.centred * slope) * norm.factor, flat(along), flat(total),
          zero, zero};
}

}  // namespace

void add_batch_norm_rows(Table& table) {
  using namespace samples;
  constexpr SampleInput channels = uniform({side}, 0.5, 2, computed_float);
  const auto inputs = {images, channels, channels, channels, channels};
  table.group = Group::normalisation;
  // clang-format off
  table.add("batch_norm", "(x - mean) / sqrt(variance + eps) * scale + bias for each channel; in training, by the "
            "batch's own statistics, and also the updated mean and variance", {"x", "scale", "bias", "mean", "variance"},
            {{"eps", Type::number, 1e-5}, {"momentum", Type::number, 0.9}, {"training", Type::flag, false}, layout_attribute()},
            lower_batch_norm)
      .error(accumulated).backward({batch_norm_gradient})
      .sample(inputs, {{"training", true}, {"layout", "nchw"}}).sample(inputs, {{"training", true}, {"layout", "nhwc"}})
      .sample(inputs, {{"training", false}, {"layout", "nchw"}}).sample(inputs, {{"training", false}, {"layout", "nhwc"}});
  // clang-format on
}

}  // namespace kiln::ops
