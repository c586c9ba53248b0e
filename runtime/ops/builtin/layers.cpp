// conv, conv_transpose and locally_connected: their attributes, layouts, biases and gradients.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/rows.h"
#include "runtime/ops/spatial.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

enum class Form { plain, transposed, local };

/// A call, seen with its channels last.
class Layer {
 public:
  Layer(Call& call, Form form)
      : call_(call),
        form_(form),
        spatial_(spatial_rank(call.input(0).shape())),
        x_(channels_last(promoted_input(call, 0))),
        filter_(channels_last(checked_filter())),
        conv_(describe()) {}

  Expr result() const {
    const bool has_bias = call_.arguments.size() > 2;
    const std::optional<DType> own_type = own_result_type(call_);
    const DType dtype = own_type.value_or(x_.dtype());
    const Expr sums = form_ == Form::transposed
                          ? conv_.image(call_, x_, filter_, has_bias || own_type)
                          : conv_.responses(call_, x_, filter_);
    if (!has_bias) return as_called(sums.as(dtype));
    const Expr bias = own_type ? call_.input(2) : promoted_input(call_, 2);
    const Dims wanted(sums.shape().begin() + static_cast<std::ptrdiff_t>(bias_axis()),
                      sums.shape().end());
    if (bias.shape() != wanted)
      reject("the bias must have the shape {}, not {}", to_string(wanted), to_string(bias.shape()));
    return as_called((sums.as(promote(sums.dtype(), bias.dtype())) + bias).as(dtype));
  }

  std::vector<Expr> gradients(const Backward& b) const {
    const Expr g = channels_last(b.stored_g);
    std::vector gradients =
        form_ == Form::transposed
            ? std::vector{conv_.responses(call_, g, filter_), conv_.filter(call_, g, x_)}
            : std::vector{conv_.image(call_, g, filter_), conv_.filter(call_, x_, g)};
    std::ranges::transform(gradients, gradients.begin(),
                           [&](const Expr& each) { return as_called(each); });
    const Expr wide = channels_last(b.g);
    const Rows rows(wide, axes_from(0, bias_axis()));
    gradients.push_back(rows.sum(wide).reshape(rows.squeezed_shape()));
    return gradients;
  }

 private:
  /// The first of the result's axes that the bias has.
  std::size_t bias_axis() const { return form_ == Form::local ? 1 : spatial_ + 1; }

  /// Turns the spatial axes and the channels, which are a tensor's last axes, by so many places.
  Expr rotated(const Expr& tensor, std::ptrdiff_t places) const {
    if (call_.word("layout") == "nhwc") return tensor;
    Dims order = axes_from(0, tensor.shape().size());
    const auto first = order.end() - static_cast<std::ptrdiff_t>(spatial_ + 1);
    std::rotate(first, first + places, order.end());
    return tensor.transpose(order);
  }
  Expr channels_last(const Expr& tensor) const { return rotated(tensor, 1); }
  Expr as_called(const Expr& tensor) const {
    return rotated(tensor, static_cast<std::ptrdiff_t>(spatial_));
  }

  Expr checked_filter() const {
    const Expr filter = promoted_input(call_, 1);
    const std::size_t rank = spatial_ + 2 + (form_ == Form::local ? spatial_ : 0);
    if (filter.shape().size() != rank)
      reject("the weight must have rank {}, not the shape {}", rank, to_string(filter.shape()));
    return filter;
  }

  Convolution describe() const {
    const Dims& image = x_.shape();
    const auto taps = filter_.shape().end() - static_cast<std::ptrdiff_t>(spatial_ + 1);
    const Dims kernel(taps, filter_.shape().end() - 1);
    if (std::ranges::min(kernel) == 0) reject("the weight's kernel {} is empty", to_string(kernel));
    if (call_.has("kernel") && setting(call_, "kernel", spatial_, spatial_, 1, {}) != kernel)
      reject("the kernel {} is not the weight's, {}", to_string(call_.list("kernel")),
             to_string(kernel));
    const std::int64_t groups = call_.integer("groups");
    if (groups < 1 || taps[-1] % groups != 0 || image.back() % groups != 0)
      reject("{} groups do not divide the {} channels of x and the {} filters", groups,
             image.back(), taps[-1]);
    Convolution conv{image[0], groups, filter_.shape().back(), taps[-1] / groups};
    conv.local = form_ == Form::local;
    const std::int64_t channels =
        form_ == Form::transposed ? conv.response_channels : conv.image_channels;
    if (image.back() / groups != channels)
      reject("x has {} channels in a group, and the weight is for {}", image.back() / groups,
             channels);

    const Dims given(image.begin() + 1, image.end() - 1);
    const Sliding sliding(call_, kernel, false);
    conv.axes = sliding.axes;
    conv.image_extents = form_ == Form::transposed ? extents_behind(sliding, given) : given;
    conv.response_extents = form_ == Form::transposed ? given : sliding.windows_in(given);
    if (filter_.shape() != conv.filter_shape())
      reject("the weight must start with the result's spatial extents {}, not have the shape {}",
             to_string(conv.response_extents), to_string(call_.input(1).shape()));
    return conv;
  }

  /// Of an image that has so many windows.
  Dims extents_behind(const Sliding& sliding, const Dims& windows) const {
    Dims extents = setting(call_, "output_padding", spatial_, spatial_, 0, {0});
    for (std::size_t i = 0; i < spatial_; ++i) {
      const Pooling::Axis& axis = sliding.axes[i];
      require(extents[i] < std::max(axis.step, axis.dilation),
              "an output_padding below the stride or the dilation");
      extents[i] += (windows[i] - 1) * axis.step + sliding.span(i) - axis.pad - sliding.end_pads[i];
      if (windows[i] == 0 || extents[i] < 1)
        reject("an axis of {} with these pads leaves no result", windows[i]);
    }
    return extents;
  }

  Call& call_;
  Form form_;
  std::size_t spatial_;
  Expr x_;
  Expr filter_;
  Convolution conv_;
};

Operator layer(const char* name, const char* summary, Form form) {
  std::vector<AttributeRule> attributes =
      window_attributes(product_attributes({{"groups", Type::integer, 1}}));
  attributes[0].required = false;  // The weight has the kernel's extents.
  if (form == Form::transposed) attributes.push_back({"output_padding", Type::list});
  const auto gradients = [form](Backward& b) {
    b.call.attributes.erase("dtype");  // A gradient has its input's.
    return Layer(b.call, form).gradients(b);
  };
  Operator op{name,
              summary,
              {"x", "weight", "bias?"},
              attributes,
              [form](Call& call) { return Values{Layer(call, form).result().value()}; },
              Accepts::numbers,
              {gradients}};
  op.takes_float8 = true;
  op.error = op.gradient.error = accumulated;
  return op;
}

}  // namespace

void add_layers_rows(Table& table) {
  using namespace samples;
  constexpr Sized count(64, 2);
  constexpr Sized channels(128, 8);
  constexpr Sized width(28, 5);
  constexpr SampleInput x = normal({count, channels, width, width});
  constexpr SampleInput weight = normal({channels, channels, 3, 3});
  table.group = Group::contractions;
  // clang-format off
  table.add(layer("conv", "The cross-correlation of an image with some filters", Form::plain))
      .sample({x, weight}, {{"pads", 1}});
  table.add(layer("conv_transpose", "The adjoint of conv in its image", Form::transposed))
      .sample({x, weight}, {{"pads", 1}});
  table.add(layer("locally_connected", "A conv whose every window has filters of its own", Form::local))
      .sample({x, normal({width, width, channels, channels, 3, 3})}, {{"pads", 1}});
  // clang-format on
}

}  // namespace kiln::ops
