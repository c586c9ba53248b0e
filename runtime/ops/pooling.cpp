// Pooling over one to three spatial axes.

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/ops/operator.h"

namespace kiln::ops {
namespace {

/// Far beyond any real window, and far from any overflow.
constexpr std::int64_t largest_setting = 1 << 15;

/// An attribute with a value for each of `count` places. Fewer are repeated: one for all axes, or
/// for pads, each axis's for both its ends.
Dims setting(const Call& call, std::string_view name, std::size_t axes, std::size_t count,
             std::int64_t least, const Dims& fallback) {
  const Dims given = call.has(name) ? call.list(name) : fallback;
  if (given.size() != 1 && given.size() != axes && given.size() != count)
    reject("{} must have 1 or {} values, not {}", name, count, given.size());
  Dims values;
  for (std::size_t i = 0; i < count; ++i) values.push_back(given[i % given.size()]);
  if (std::ranges::min(values) < least || std::ranges::max(values) > largest_setting)
    reject("{} must be from {} to {}, not {}", name, least, largest_setting, to_string(given));
  return values;
}

Values pool(Call& call, Pooling::What what) {
  const Value x = call.tensor(0);
  Dims shape = call.shape(x);
  if (shape.size() < 3 || shape.size() > 5)
    reject("x must have a batch, channels and 1 to 3 spatial axes, not the shape {}",
           to_string(shape));
  const std::size_t spatial = shape.size() - 2;
  const Dims kernel = setting(call, "kernel", spatial, spatial, 1, {});
  const Dims strides = setting(call, "strides", spatial, spatial, 1, kernel);
  const Dims dilations = setting(call, "dilations", spatial, spatial, 1, {1});
  const Dims pads = setting(call, "pads", spatial, 2 * spatial, 0, {0});

  Pooling pooling{what, std::vector<Pooling::Axis>(shape.size())};
  std::int64_t numbering = 1;
  for (std::size_t i = spatial; i-- > 0;) {
    const std::size_t axis = i + (call.word("layout") == "nchw" ? 2 : 1);
    const std::int64_t span = (kernel[i] - 1) * dilations[i] + 1;
    const std::int64_t padded = shape[axis] + pads[i] + pads[spatial + i];
    if (std::max(pads[i], pads[spatial + i]) >= span)
      reject("the pads {} leave a window with nothing but padding", to_string(pads));
    if (padded < span || shape[axis] == 0)
      reject("a window of {} does not fit in an axis of {} with its pads", span, shape[axis]);
    pooling.axes[axis] = {kernel[i], strides[i], dilations[i], pads[i], numbering};
    numbering *= std::exchange(shape[axis], (padded - span) / strides[i] + 1);
  }
  const bool averages = what == Pooling::What::mean || what == Pooling::What::padded_mean;
  const Value values = call.graph.window(
      x, pooling, shape, averages && !is_float(call.dtype(x)) ? DType::float32 : call.dtype(x));
  return what == Pooling::What::largest_and_position ? Values{values, values + 1} : Values{values};
}

std::vector<AttributeRule> spatial_attributes(std::string_view flag) {
  return {{.name = "kernel", .type = Type::list, .required = true},
          {"strides", Type::list},
          {"pads", Type::list},
          {"dilations", Type::list},
          {.name = "layout", .type = Type::word, .fallback = "nchw", .choices = {"nchw", "nhwc"}},
          {flag, Type::flag, false}};
}

}  // namespace

std::vector<Operator> pooling_operators() {
  using enum Pooling::What;
  return {
      {"max_pool",
       "The largest in each window; with indices, also its place in its plane",
       {"x"},
       spatial_attributes("indices"),
       [](Call& call) {
         return pool(call, call.flag("indices") ? largest_and_position : largest);
       }},
      {"avg_pool",
       "The mean of each window",
       {"x"},
       spatial_attributes("count_include_pad"),
       [](Call& call) { return pool(call, call.flag("count_include_pad") ? padded_mean : mean); }},
  };
}

}  // namespace kiln::ops
