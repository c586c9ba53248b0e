// Pooling and unfolding: windows of 3 by 3, two apart, over square planes with a border of one.

#include <cmath>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

constexpr Index planes = 6;
constexpr Index side = 19;
constexpr Index taps = 9;
constexpr Index across = 10;
constexpr Index windows = across * across;

/// Calls `visit(window, element of the columns, element of the image)` for each tap that is not
/// padding.
template <class Visit>
void each_tap(const Visit& visit) {
  for (Index at = 0; at < planes * taps * windows; ++at) {
    const Index plane = at / (taps * windows);
    const Index tap = at / windows % taps;
    const Index y = at % windows / across * 2 - 1 + tap / 3;
    const Index x = at % across * 2 - 1 + tap % 3;
    if (y >= 0 && y < side && x >= 0 && x < side)
      visit(plane * windows + at % windows, at, (plane * side + y) * side + x);
  }
}

/// Of equal numbers the first, and of NaNs the last.
Vectors largest_in_windows(const Vectors& in) {
  Vector best(planes * windows);
  Vector places(best.size(), -1);
  each_tap([&](Index window, Index /*column*/, Index pixel) {
    const bool wins = places[window] < 0 || in[0][pixel] > best[window] || std::isnan(in[0][pixel]);
    if (!wins) return;
    best[window] = in[0][pixel];
    places[window] = static_cast<double>(pixel % (side * side));
  });
  return {best, places};
}

/// The gradient, which has no slope to be held against at a tie or a NaN.
Vectors sent_to_largest(const Vectors& in) {
  const Vector places = largest_in_windows({in[1]})[1];
  Vector image(in[1].size());
  for (Index window = 0; window < planes * windows; ++window)
    image[window / windows * side * side + static_cast<Index>(places[window])] += in[0][window];
  return {image};
}

Vectors mean_of_windows(const Vectors& in) {
  Vector sums(planes * windows);
  Vector counts(sums.size());
  each_tap([&](Index window, Index /*column*/, Index pixel) {
    sums[window] += in[0][pixel];
    counts[window] += 1;
  });
  return {tabulate(planes * windows, [&](Index i) { return sums[i] / counts[i]; })};
}

Vectors unfolded(const Vectors& in) {
  Vector columns(planes * taps * windows);
  each_tap([&](Index /*window*/, Index column, Index pixel) { columns[column] = in[0][pixel]; });
  return {columns};
}

Vectors folded(const Vectors& in) {
  Vector image(planes * side * side);
  each_tap([&](Index /*window*/, Index column, Index pixel) { image[pixel] += in[0][column]; });
  return {image};
}

/// Its windows have ties, several NaNs, or nothing but -infinity.
Json spotted_image(DType dtype) {
  Json data = Json::array();
  for (Index at = 0; at < planes * side * side; ++at)
    data.push_back(at < side * 4 ? Json("-inf") : at % 7 == 0 ? Json("nan") : Json(at % 3));
  Json image = listed(dtype, data);
  image["shape"] = {2, planes / 2, side, side};
  return image;
}

}  // namespace

Cases window_cases(DType dtype) {
  const Json image = some(dtype, {2, planes / 2, side, side});
  const auto attrs = [](Json own) {
    own.update({{"kernel", 3}, {"strides", 2}, {"pads", 1}});
    return own;
  };
  Cases cases = {
      {"max_pool", {image}, attrs({{"indices", true}}), largest_in_windows},
      {"avg_pool", {image}, attrs({}), mean_of_windows},
      {"im2col", {image}, attrs({}), unfolded},
      {"col2im",
       {some(dtype, {2, planes / 2 * taps, across, across})},
       attrs({{"shape", {side, side}}}),
       folded},
  };
  if (!is_float(dtype)) return cases;
  const Json spotted = spotted_image(dtype);
  const Json g = some(dtype, {2, planes / 2, across, across});
  cases.push_back(
      {"max_pool", {spotted}, attrs({{"indices", true}}), largest_in_windows, 1, false});
  cases.push_back({"max_pool_backward", {g, spotted}, attrs({}), sent_to_largest});
  return cases;
}

}  // namespace kiln::tool::conformance
