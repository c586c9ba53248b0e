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

Windows::Windows(const Call& call, const Dims& image, bool abut)
    : axes(image.size()),
      channels(channel_axis(call, image.size())),
      first(channels == 1 ? 2 : 1),
      shape(image) {
  if (image.size() < 3 || image.size() > 5)
    reject("an image must have a batch, channels and 1 to 3 spatial axes, not the shape {}",
           to_string(image));
  const std::size_t spatial = image.size() - 2;
  kernel = setting(call, "kernel", spatial, spatial, 1, {});
  const Dims strides = setting(call, "strides", spatial, spatial, 1, abut ? kernel : Dims{1});
  const Dims dilations = setting(call, "dilations", spatial, spatial, 1, {1});
  const Dims pads = setting(call, "pads", spatial, 2 * spatial, 0, {0});
  std::int64_t numbering = 1;
  for (std::size_t i = spatial; i-- > 0;) {
    const std::int64_t extent = image[first + i];
    const std::int64_t span = (kernel[i] - 1) * dilations[i] + 1;
    const std::int64_t padded = extent + pads[i] + pads[spatial + i];
    has_empty_window |= std::max(pads[i], pads[spatial + i]) >= span;
    if (padded < span || extent == 0)
      reject("a window of {} does not fit in an axis of {} with its pads", span, extent);
    axes[first + i] = {kernel[i], strides[i], dilations[i], pads[i], numbering};
    shape[first + i] = (padded - span) / strides[i] + 1;
    numbering *= extent;
  }
}

}  // namespace kiln::ops
