// Padding and resizing, and their adjoints.

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/gradient.h"
#include "runtime/ops/spatial.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

using Mode = Sampling::Mode;
using SampledAxes = std::vector<ir::Resample::Axis>;

/// Axes share a kernel while that has few taps. Beyond that, a pass for each is less work.
Expr adjoint_of(const SampledAxes& axes, Expr g) {
  constexpr std::int64_t most_taps = 16;
  const DType dtype = compute_type(g.dtype());
  ir::Resample pass;
  std::int64_t taps = 1;
  for (ir::Resample::Axis each : axes) {
    each.sampling.adjoint = true;
    const std::int64_t own = each.sampling.usual_reads();
    if (!pass.axes.empty() && own > most_taps / taps) {
      g = g.resample(std::exchange(pass, {}), dtype);
      taps = 1;
    }
    pass.axes.push_back(each);
    taps *= own;
  }
  return g.resample(pass, dtype);
}

/// The axes that a call of pad changes.
SampledAxes padded_axes(const Call& call, const Dims& shape) {
  const Dims& pads = call.list("pads");
  if (pads.size() != 2 * shape.size())
    reject("pads must have a start and an end for each of {} axes, not {} values", shape.size(),
           pads.size());
  const std::string& name = call.word("mode");
  const Mode mode = name == "constant"  ? Mode::constant
                    : name == "reflect" ? Mode::reflect
                                        : Mode::edge;
  SampledAxes axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t extent = shape[axis];
    const std::int64_t before = pads[axis];
    const std::int64_t after = pads[shape.size() + axis];
    const std::int64_t most = std::max(before, after);
    if (most > limits::tensor_bytes)
      fail(ErrorKind::limit, "a pad of {} is past the limit of {}", most, limits::tensor_bytes);
    if (std::min(before, after) < -extent || extent + before + after < 0)
      reject("the pads {} and {} cut more than an axis of {} has", before, after, extent);
    if (mode == Mode::reflect && most > 0 && most >= extent)
      reject("a reflected pad of {} must be shorter than its axis of {}", most, extent);
    if (mode == Mode::edge && most > 0 && extent == 0) reject("an axis of 0 has no edge to repeat");
    if (before != 0 || after != 0)
      axes.push_back({axis, {mode, extent, extent + before + after, before}});
  }
  return axes;
}

/// An axis that is only cut is a slice.
Expr padded(Expr x, const SampledAxes& axes, const Scalar& value) {
  ir::Resample how;
  Dims shape = x.shape();
  for (const auto& [axis, sampling] : axes) {
    shape[axis] = sampling.outputs;
    if (sampling.before <= 0 && sampling.outputs - sampling.before <= sampling.inputs) {
      x = x.slice(axis, -sampling.before, sampling.outputs);
    } else {
      how.axes.push_back({axis, sampling});
    }
  }
  if (!how.axes.empty() && how.axes[0].sampling.mode == Mode::constant) {
    if (x.size() == 0) return x.constant(value).broadcast(shape);
    how.fill = {x.dtype(), encode_checked(value, x.dtype())};
  }
  return x.resample(how, x.dtype());
}

Values lower_pad(Call& call) {
  const Expr x = call.input(0);
  return {padded(x, padded_axes(call, x.shape()), call.number("value")).value()};
}

std::vector<Expr> pad_gradient(Backward& b) {
  const Dims& shape = b.call.input(0).shape();
  if (b.g.size() == 0) return {b.g.constant(0).broadcast(shape)};
  SampledAxes axes = padded_axes(b.call, shape);
  if (b.call.word("mode") != "constant") return {adjoint_of(axes, b.stored_g)};
  for (auto& [axis, sampling] : axes)
    sampling = {Mode::constant, sampling.outputs, sampling.inputs, -sampling.before};
  return {padded(b.stored_g, axes, 0)};
}

/// What a call of resize does.
struct Resizing {
  Dims shape;
  /// Those that change. An axis of 1 is not among them, since it is only broadcast.
  SampledAxes axes;
};

Resizing resizing_of(const Call& call, const Dims& image) {
  const std::size_t spatial = spatial_rank(image);
  const Dims& sizes = call.list("sizes");
  if (sizes.size() != 1 && sizes.size() != spatial)
    reject("sizes must have 1 or {} values, one for each spatial axis, not {}", spatial,
           sizes.size());
  const std::string& name = call.word("mode");
  const Mode mode = name == "nearest"  ? Mode::nearest
                    : name == "linear" ? Mode::linear
                                       : Mode::cubic;
  const bool align_corners = call.flag("align_corners");
  require(mode != Mode::nearest || !align_corners, "the mode linear or cubic for align_corners");

  Resizing resizing{image, {}};
  for (std::size_t i = 0; i < spatial; ++i) {
    const std::size_t axis = i + (channel_axis(call, image.size()) == 1 ? 2 : 1);
    const std::int64_t inputs = image[axis];
    const std::int64_t outputs = resizing.shape[axis] = sizes[i % sizes.size()];
    if (outputs < 0) reject("sizes must not be negative, as in {}", to_string(sizes));
    if (inputs == 0 && outputs > 0) reject("an axis of 0 cannot be resized to {}", outputs);
    if (inputs <= 1 || inputs == outputs) continue;
    // A kernel has each position as a fraction of 64-bit integers.
    if (outputs / (align_corners ? 1 : std::gcd(inputs, outputs)) >
        (std::int64_t{1} << 58) / inputs)
      fail(ErrorKind::limit, "resizing an axis of {} to {} is past the limit of 2^58 positions",
           inputs, outputs);
    resizing.axes.push_back({axis, {mode, inputs, outputs, 0, align_corners}});
  }
  return resizing;
}

Values lower_resize(Call& call) {
  Expr x = call.input(0);
  const auto [shape, axes] = resizing_of(call, x.shape());
  const DType dtype = call.word("mode") == "nearest" ? x.dtype() : as_float(x.dtype());
  // Any byte but 0 is true, so bools are not numbers until they have been read as bools.
  if (x.dtype() == DType::boolean) x = x.as(dtype);
  return {x.resample({axes}, dtype).broadcast(shape).value()};
}

std::vector<Expr> resize_gradient(Backward& b) {
  const Dims& shape = b.call.input(0).shape();
  if (b.g.size() == 0) return {b.g.constant(0).broadcast(shape)};
  return {adjoint_of(resizing_of(b.call, shape).axes, b.stored_g)};
}

AttributeRule mode_attribute(std::initializer_list<std::string_view> modes) {
  return {.name = "mode",
          .type = Type::word,
          .fallback = std::string(*modes.begin()),
          .choices = modes};
}

}  // namespace

void add_resampling_rows(Table& table) {
  using namespace samples;
  constexpr SampleInput halved = normal({batch, side, side / 2, side / 2});
  // clang-format off
  table.group = Group::pieces;
  table.add("pad", "x with more elements at the start and the end of each axis; a negative pad cuts some off", {"x"},
            {required("pads", Type::list), mode_attribute({"constant", "reflect", "edge"}), {"value", Type::element, 0}}, lower_pad)
      .backward({pad_gradient}).linear()
      .takes_float8().sample({images}, {{"pads", {0, 0, 1, 1, 0, 0, 1, 1}}, {"mode", "reflect"}}, normal({batch, side, side + 2, side + 2}));
  table.group = Group::windows;
  table.add("resize", "An image with these spatial extents, as PyTorch's interpolate", {"x"},
            {required("sizes", Type::list), mode_attribute({"nearest", "linear", "cubic"}), {"align_corners", Type::flag, false}, layout_attribute()},
            lower_resize)
      .error(accumulated).backward({resize_gradient}).linear()
      .sample({halved}, {{"sizes", {side, side}}, {"mode", "linear"}}, images);
  // clang-format on
}

}  // namespace kiln::ops
