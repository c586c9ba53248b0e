#include "runtime/ops/convolution.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"

namespace kiln::ops {
namespace {

Dims taps_of(const Convolution& conv) {
  Dims taps;
  for (const Pooling::Axis& axis : conv.axes) taps.push_back(axis.taps);
  return taps;
}

/// The indices of the formula in the header, and each tensor's element under them.
struct Formula {
  Formula(const Call& call, const Convolution& conv)
      : conv(conv),
        indices(call),
        n(indices.add(conv.batch)),
        g(indices.add(conv.groups)),
        m(indices.add(conv.response_channels)),
        c(indices.add(conv.image_channels)),
        o(indices.add(conv.response_extents)),
        t(indices.add(taps_of(conv))) {}

  Element of_image(const Expr& image) const {
    IndexList at = {n};
    for (std::size_t i = 0; i < o.size(); ++i)
      at.push_back(o[i] * conv.axes[i].step + t[i] * conv.axes[i].dilation + -conv.axes[i].pad);
    return {image, at | IndexList{g * conv.image_channels + c}};
  }
  Element of_responses(const Expr& responses) const {
    return {responses, IndexList{n} | o | IndexList{g * conv.response_channels + m}};
  }
  Element of_filter(const Expr& filter) const {
    return {filter, (conv.local ? o : IndexList()) | IndexList{g * conv.response_channels + m} | t |
                        IndexList{c}};
  }

  const Convolution& conv;
  Indices indices;
  Index n, g, m, c;
  IndexList o, t;
};

/// Without the pixels that round its extents up to whole steps.
Expr cropped(Expr image, const Convolution& conv) {
  for (std::size_t i = 0; i < conv.image_extents.size(); ++i) {
    if (image.shape()[i + 1] != conv.image_extents[i])
      image = image.slice(i + 1, 0, conv.image_extents[i]);
  }
  return image;
}

/// One phase of the image: its pixels at `phase`, and each step after that. Each has the same taps
/// reach it, so this is a convolution too, by those taps turned around.
Expr phase_of_image(Formula f, const Dims& phase, const Expr& responses, const Expr& filter,
                    bool unrounded) {
  Dims shape = f.conv.image_shape();
  IndexList pixels;
  IndexList taps;
  for (std::size_t i = 0; i < phase.size(); ++i) {
    const auto& [count, step, dilation, pad, numbering] = f.conv.axes[i];
    const std::int64_t period = step / std::gcd(step, dilation);
    std::int64_t last = count - 1;
    while (last >= 0 && (phase[i] + pad - last * dilation) % step != 0) --last;
    pixels.push_back(f.indices.add(shape[i + 1] = ceil_div(shape[i + 1], step)));
    taps.push_back(f.indices.add(ceil_div(last + 1, period)));
    f.t[i] = taps[i] * -period + last;
    f.o[i] = pixels[i] + taps[i] * (period * dilation / step) +
             (phase[i] + pad - last * dilation) / step;
  }
  return f.indices.sum(f.of_responses(responses), f.of_filter(filter),
                       IndexList{f.n} | pixels | IndexList{f.g, f.c}, taps | IndexList{f.m}, shape,
                       unrounded);
}

Expr image_by_phases(const Formula& f, const Dims& steps, const Expr& responses, const Expr& filter,
                     bool unrounded) {
  const std::size_t spatial = steps.size();
  if (element_count(steps) == 1)
    return phase_of_image(f, Dims(spatial), responses, filter, unrounded);
  ir::Graph& graph = responses.graph();
  Values phases;
  for (std::int64_t number = 0; number < element_count(steps); ++number) {
    Dims phase = row_major_strides(steps);
    for (std::size_t i = 0; i < spatial; ++i) phase[i] = number / phase[i] % steps[i];
    phases.push_back(phase_of_image(f, phase, responses, filter, unrounded).value());
  }
  // From [phases..., batch, pixels..., channels], each phase goes in after its pixels.
  Dims whole = graph[phases[0]].shape;
  Dims stacked = whole;
  stacked.insert(stacked.begin(), steps.begin(), steps.end());
  Dims order = {std::ssize(steps)};
  for (std::int64_t i = 0; i < std::ssize(steps); ++i) {
    order.insert(order.end(), {order[0] + 1 + i, i});
    whole[i + 1] *= steps[i];
  }
  order.push_back(std::ssize(stacked) - 1);
  return cropped(
      Expr(graph, graph.concat(phases, 0)).reshape(stacked).transpose(order).reshape(whole),
      f.conv);
}

/// Whether the image's phases can be one contraction, and no kernel would waste work on it.
bool takes_phases_at_once(const Convolution& conv) {
  constexpr std::int64_t least_wide_group_weights = 64 * 64;
  std::int64_t phases = 1;
  bool fill_every_phase = true;
  bool tile_the_image = true;
  for (const Pooling::Axis& axis : conv.axes) {
    if (axis.dilation != 1) return false;
    phases *= axis.step;
    fill_every_phase &= axis.taps >= axis.step;
    tile_the_image &= axis.taps == axis.step && axis.pad == 0;
  }
  // The kernels of narrow groups need a tap in each phase.
  const bool is_narrow =
      conv.groups > 1 && conv.image_channels * conv.response_channels < least_wide_group_weights;
  return phases > 1 && !conv.local && (fill_every_phase || !is_narrow) &&
         (tile_the_image || phases <= std::int64_t{ir::Concat::most_pieces});
}

/// All the phases as one contraction, in which each has as many taps as they have between them.
/// Those that a phase lacks lie beyond the filter's edges.
Expr image_at_once(Formula f, const Expr& responses, const Expr& filter, bool unrounded) {
  Dims shape = f.conv.image_shape();
  IndexList pixels;
  IndexList taps;
  for (std::size_t i = 0; i < f.conv.axes.size(); ++i) {
    const auto& [count, step, dilation, pad, numbering] = f.conv.axes[i];
    // The windows that reach a step's pixels, counted from the step's own.
    const std::int64_t first = ceil_div(pad + 1 + count * (step - 1), step) - count;
    const std::int64_t last = (pad + step - 1) / step;
    shape[i + 1] = round_up(shape[i + 1], step);
    const Index pixel = f.indices.add(shape[i + 1] / step);
    const Index phase = f.indices.add(step);
    pixels = pixels | IndexList{pixel, phase};
    taps.push_back(f.indices.add(last - first + 1));
    f.o[i] = pixel + taps[i] + first;
    f.t[i] = phase + taps[i] * -step + (pad - first * step);
  }
  Element weight = f.of_filter(filter);
  weight.ragged = true;
  return cropped(f.indices.sum(f.of_responses(responses), weight,
                               IndexList{f.n} | pixels | IndexList{f.g, f.c}, taps | IndexList{f.m},
                               shape, unrounded),
                 f.conv);
}

/// Each window's share of the image, which is then spread as col2im does.
Expr image_by_spreading(const Formula& f, const Expr& responses, const Expr& filter,
                        bool unrounded) {
  const Convolution& conv = f.conv;
  Dims shape = conv.responses_shape();
  shape.back() = element_count(taps_of(conv)) * conv.groups * conv.image_channels;
  const Expr columns =
      f.indices.sum(f.of_responses(responses), f.of_filter(filter),
                    IndexList{f.n} | f.o | f.t | IndexList{f.g, f.c}, {f.m}, shape, true);
  const DType dtype = unrounded ? columns.dtype() : promote(responses.dtype(), filter.dtype());
  if (columns.size() == 0) return columns.as(dtype).constant(0).broadcast(conv.image_shape());

  Pooling windows{Pooling::What::every_tap, conv.axes, shape.size() - 1};
  windows.axes.insert(windows.axes.begin(), Pooling::Axis());
  windows.axes.emplace_back();
  return run(PoolingBackward{windows}, {columns}, {{dtype, conv.image_shape()}})[0];
}

}  // namespace

Dims Convolution::shape_of(Dims extents, std::int64_t channels) const {
  extents.insert(extents.begin(), batch);
  extents.push_back(groups * channels);
  return extents;
}

Dims Convolution::filter_shape() const {
  Dims shape = local ? response_extents : Dims();
  shape.push_back(groups * response_channels);
  for (const Pooling::Axis& axis : axes) shape.push_back(axis.taps);
  shape.push_back(image_channels);
  return shape;
}

Expr Convolution::responses(const Call& call, const Expr& image, const Expr& filter) const {
  const Formula f(call, *this);
  return f.indices.sum(f.of_image(image), f.of_filter(filter),
                       IndexList{f.n} | f.o | IndexList{f.g, f.m}, f.t | IndexList{f.c},
                       responses_shape());
}

Expr Convolution::filter(const Call& call, const Expr& image, const Expr& responses) const {
  const Formula f(call, *this);
  const IndexList none;
  return f.indices.sum(f.of_responses(responses), f.of_image(image),
                       (local ? f.o : none) | IndexList{f.g, f.m} | f.t | IndexList{f.c},
                       IndexList{f.n} | (local ? none : f.o), filter_shape());
}

Expr Convolution::image(const Call& call, const Expr& responses, const Expr& filter,
                        bool unrounded) const {
  Dims steps;
  for (const Pooling::Axis& axis : axes) steps.push_back(axis.step);
  const Formula f(call, *this);
  if (takes_phases_at_once(*this)) return image_at_once(f, responses, filter, unrounded);
  if (local || element_count(steps) > std::int64_t{ir::Concat::most_pieces})
    return image_by_spreading(f, responses, filter, unrounded);
  return image_by_phases(f, steps, responses, filter, unrounded);
}

}  // namespace kiln::ops
