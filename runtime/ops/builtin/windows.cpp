// Pooling, unfolding and their adjoints, over one to three spatial axes.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/spatial.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

using What = Pooling::What;

Pooling over(const Windows& windows, What what) { return {what, windows.axes, windows.channels}; }

std::vector<Expr> pool(Call& call, What what, DType positions = DType::int64) {
  const Expr x = call.input(0);
  const Windows windows(call, x.shape(), true);
  if (windows.has_empty_window)
    reject("the pads {} leave a window with nothing but padding", to_string(call.list("pads")));
  const bool averages = what == What::mean || what == What::padded_mean;
  std::vector<TensorSpec> outputs = {{averages ? as_float(x.dtype()) : x.dtype(), windows.shape}};
  if (what == What::largest_and_position) outputs.push_back({positions, windows.shape});
  return run(over(windows, what), {x}, outputs);
}

What kind_of_mean(const Call& call) {
  return call.flag("count_include_pad") ? What::padded_mean : What::mean;
}

std::vector<Expr> pool_backward(const Backward& b, What what, std::vector<Expr> positions) {
  const Expr x = b.call.input(0);
  positions.insert(positions.begin(), b.stored_g);
  return run(PoolingBackward{over(Windows(b.call, x.shape(), true), what)}, positions,
             {{as_float(x.dtype()), x.shape()}});
}

std::vector<Expr> max_pool_gradient(Backward& b) {
  if (b.saved && b.saved->shape() != b.g.shape())
    reject("the indices must have the result's shape {}, not {}", to_string(b.g.shape()),
           to_string(b.saved->shape()));
  const DType narrowest = b.input(0).size() <= INT32_MAX ? DType::int32 : DType::int64;
  return pool_backward(
      b, What::largest_and_position,
      {b.saved ? *b.saved : pool(b.call, What::largest_and_position, narrowest)[1]});
}

/// The result of im2col.
Dims columns_shape(const Windows& windows) {
  Dims shape = windows.shape;
  check_shape({shape[windows.channels], element_count(windows.kernel)}, DType::uint8);
  shape[windows.channels] *= element_count(windows.kernel);
  return shape;
}

Values lower_im2col(Call& call) {
  const Expr x = call.input(0);
  const Windows windows(call, x.shape(), false);
  // The taps get axes of their own: after the channels if those come first, else before them.
  const std::size_t spatial = windows.kernel.size();
  const auto taps = static_cast<std::ptrdiff_t>(windows.channels == 1 ? 2 : windows.channels);
  Dims shape = windows.shape;
  shape.insert(shape.begin() + taps, windows.kernel.begin(), windows.kernel.end());
  const auto coordinate = [&](std::size_t axis) {
    const Pooling::Axis& along = windows.axes[axis];
    ir::Iota iota{Dims(x.shape().size()), -along.pad};
    iota.steps[axis] = along.step;
    Dims by_tap(spatial);
    if (along.numbering != 0) by_tap[axis - windows.first] = along.dilation;
    iota.steps.insert(iota.steps.begin() + taps, by_tap.begin(), by_tap.end());
    return iota;
  };

  const Dims strides = row_major_strides(x.shape());
  ir::Iota offset{Dims(shape.size())};
  Expr inside = call.constant(true, DType::boolean);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const ir::Iota place = coordinate(axis);
    std::int64_t last = place.first;
    for (std::size_t i = 0; i < shape.size(); ++i) {
      offset.steps[i] += place.steps[i] * strides[axis];
      last += place.steps[i] * (shape[i] - 1);
    }
    offset.first += place.first * strides[axis];
    if (place.first < 0 || last >= x.shape()[axis])
      inside =
          inside &
          Expr(call.graph, call.graph.iota(shape, place)).test(lookup("within"), x.shape()[axis]);
  }
  const Expr at(call.graph, call.graph.iota(shape, offset));
  return {look_up("take_if", x.dtype(), {x, inside, at, x.constant(0)})
              .reshape(columns_shape(windows))
              .value()};
}

Dims image_shape_for(Call& call, const Expr& columns) {
  if (call.has("shape") == (call.arguments.size() > 1))
    reject("it needs one of the attribute 'shape' and the input 'image'");
  if (!call.has("shape")) return call.input(1).shape();
  Dims shape = call.list("shape");
  require(!shape.empty() && shape.size() <= 3, "a shape with the image's 1 to 3 spatial extents");
  require(columns.shape().size() >= 3, "columns with a batch, channels and windows");
  const std::int64_t taps =
      element_count(setting(call, "kernel", shape.size(), shape.size(), 1, {}));
  shape.insert(shape.begin(), columns.shape()[0]);
  const std::size_t axis = channel_axis(call, shape.size() + 1);
  shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(axis),
               columns.shape()[channel_axis(call, columns.shape().size())] / taps);
  check_shape(shape, columns.dtype());
  return shape;
}

Values lower_col2im(Call& call) {
  const Expr columns = call.input(0);
  const Dims image = image_shape_for(call, columns);
  const Windows windows(call, image, false);
  const Dims wanted = columns_shape(windows);
  // PyTorch has one axis for all the windows.
  Dims flat = wanted;
  const auto spatial = flat.begin() + static_cast<std::ptrdiff_t>(windows.first);
  const auto end = spatial + std::ssize(windows.kernel);
  *spatial = element_count({spatial, end});
  flat.erase(spatial + 1, end);
  if (columns.shape() != wanted && columns.shape() != flat)
    reject("an image of {} has columns of {}, not {}", to_string(image), to_string(wanted),
           to_string(columns.shape()));
  return values_of(run(PoolingBackward{over(windows, What::every_tap)}, {columns.reshape(wanted)},
                       {{columns.dtype(), image}}));
}

}  // namespace

void add_windows_rows(Table& table) {
  using namespace samples;
  const std::initializer_list<SampleAttribute> halving = {
      {"kernel", 3}, {"strides", 2}, {"pads", 1}};
  constexpr SampleInput halved = normal({batch, side, side / 2, side / 2});
  table.group = Group::windows;
  // clang-format off
  table.add("max_pool", "The largest in each window; with indices, also its place in its plane", {"x"},
            window_attributes({{"indices", Type::flag, false}}),
            [](Call& call) { return values_of(pool(call, call.flag("indices") ? What::largest_and_position : What::largest)); })
      .backward({.rule = max_pool_gradient, .saved = "indices?"}).sample({images}, halving, halved);
  table.add("avg_pool", "The mean of each window", {"x"}, window_attributes({{"count_include_pad", Type::flag, false}}),
            [](Call& call) { return values_of(pool(call, kind_of_mean(call))); })
      .error(accumulated).backward({[](Backward& b) { return pool_backward(b, kind_of_mean(b.call), {}); }}).linear()
      .sample({images}, halving, halved);
  table.add("im2col", "Each window's elements, along the channel axis", {"x"}, window_attributes(), lower_im2col).sample({images}, halving);
  table.add("col2im", "The adjoint of im2col: sums windows into an image like this one, or with these spatial extents",
            {"columns", "image?"}, window_attributes({{"shape", Type::list}}), lower_col2im)
      .error(accumulated)
      .sample({normal({batch, 9 * side, side * side / 4})}, {{"shape", {side, side}}, {"kernel", 3}, {"strides", 2}, {"pads", 1}});
  // clang-format on
}

}  // namespace kiln::ops
