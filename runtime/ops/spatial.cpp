#include "runtime/ops/spatial.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"

namespace kiln::ops {

AttributeRule layout_attribute() {
  return {.name = "layout", .type = Type::word, .fallback = "nchw", .choices = {"nchw", "nhwc"}};
}

std::vector<AttributeRule> window_attributes(std::vector<AttributeRule> more) {
  more.insert(more.begin(), {required("kernel", Type::list),
                             {"strides", Type::list},
                             {"pads", Type::list},
                             {"dilations", Type::list},
                             layout_attribute()});
  return more;
}

std::size_t channel_axis(const Call& call, std::size_t rank) {
  return call.word("layout") == "nchw" ? 1 : rank - 1;
}

Dims setting(const Call& call, std::string_view name, std::size_t axes, std::size_t count,
             std::int64_t least, const Dims& fallback) {
  // Far beyond any real window, and far from any overflow.
  constexpr std::int64_t largest = 1 << 15;
  const Dims given = call.has(name) ? call.list(name) : fallback;
  if (given.size() != 1 && given.size() != axes && given.size() != count)
    reject("{} must have 1 or {} values, not {}", name, count, given.size());
  Dims values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(given[i % given.size()]);
  if (std::ranges::min(values) < least || std::ranges::max(values) > largest)
    reject("{} must be from {} to {}, not {}", name, least, largest, to_string(given));
  return values;
}

std::size_t spatial_rank(const Dims& image) {
  if (image.size() < 3 || image.size() > 5)
    reject("an image must have a batch, channels and 1 to 3 spatial axes, not the shape {}",
           to_string(image));
  return image.size() - 2;
}

Sliding::Sliding(const Call& call, const Dims& kernel, bool abut) {
  const std::size_t spatial = kernel.size();
  const Dims strides = setting(call, "strides", spatial, spatial, 1, abut ? kernel : Dims{1});
  const Dims dilations = setting(call, "dilations", spatial, spatial, 1, {1});
  const Dims pads = setting(call, "pads", spatial, 2 * spatial, 0, {0});
  for (std::size_t i = 0; i < spatial; ++i) {
    axes.push_back({kernel[i], strides[i], dilations[i], pads[i], 1});
    end_pads.push_back(pads[spatial + i]);
  }
}

Dims Sliding::windows_in(const Dims& extents) const {
  Dims windows;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::int64_t padded = extents[i] + axes[i].pad + end_pads[i];
    if (padded < span(i) || extents[i] == 0)
      reject("a window of {} does not fit in an axis of {} with its pads", span(i), extents[i]);
    windows.push_back((padded - span(i)) / axes[i].step + 1);
  }
  return windows;
}

Windows::Windows(const Call& call, const Dims& image, bool abut)
    : axes(image.size()),
      channels(channel_axis(call, image.size())),
      first(channels == 1 ? 2 : 1),
      shape(image) {
  const std::size_t spatial = spatial_rank(image);
  kernel = setting(call, "kernel", spatial, spatial, 1, {});
  const Sliding sliding(call, kernel, abut);
  const auto extents = shape.begin() + static_cast<std::ptrdiff_t>(first);
  std::ranges::copy(sliding.windows_in({extents, extents + std::ssize(kernel)}), extents);
  std::int64_t numbering = 1;
  for (std::size_t i = spatial; i-- > 0;) {
    has_empty_window |= std::max(sliding.axes[i].pad, sliding.end_pads[i]) >= sliding.span(i);
    axes[first + i] = sliding.axes[i];
    axes[first + i].numbering = numbering;
    numbering *= image[first + i];
  }
}

}  // namespace kiln::ops
