// Padding and resizing.

#include <algorithm>
#include <cmath>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

/// Planes of rows of pixels. A pixel has several channels only in the layout nhwc.
struct Image {
  Index planes;
  Index height;
  Index width;
  Index channels;

  Dims shape() const {
    return channels == 1 ? Dims{1, planes, height, width} : Dims{planes, height, width, channels};
  }

  /// A reference that makes an image of another size. `each` takes a function that reads the
  /// original's channel at a row and a column, and then the row and the column to make.
  template <class Each>
  auto into(Index rows, Index columns, Each each) const {
    return by_element(planes * rows * columns * channels, [=, *this](const Vectors& in, Index i) {
      const Index pixel = i / channels;
      const auto at = [&](Index y, Index x) {
        return in[0]
                 [((pixel / (rows * columns) * height + y) * width + x) * channels + i % channels];
      };
      return each(at, pixel / columns % rows, pixel % columns);
    });
  }
};

Case padded(DType dtype, const Image& image, const std::string& mode) {
  const auto inward = [=](Index at, Index extent) {
    if (mode == "reflect") return at < 0 ? -at : at < extent ? at : 2 * (extent - 1) - at;
    return mode == "edge" ? std::clamp<Index>(at, 0, extent - 1) : at < extent ? at : -1;
  };
  const Dims pads =
      image.channels == 1 ? Dims{0, 0, 1, 3, 0, 0, 2, 1} : Dims{0, 1, 3, 0, 0, 2, 1, 0};
  return {"pad",
          {some(dtype, image.shape())},
          {{"pads", pads}, {"mode", mode}, {"value", 1}},
          image.into(image.height + 3, image.width + 4,
                     [=](const auto& at, Index row, Index column) {
                       const Index y = inward(row - 1, image.height);
                       const Index x = inward(column - 3, image.width);
                       return y < 0 || x < 0 ? 1 : at(y, x);
                     }),
          8};
}

/// The weight of an input that is this far from an output.
double interpolation_kernel(const std::string& mode, double distance) {
  const double d = std::abs(distance);
  if (mode == "linear") return std::max(1 - d, 0.0);
  return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : d < 2 ? -0.75 * (((d - 5) * d + 8) * d - 4) : 0;
}

Case resized(DType dtype, const Image& image, Index rows, Index columns, const std::string& mode,
             bool align_corners = false) {
  const auto nearest = [](Index at, Index inputs, Index outputs) {
    return static_cast<Index>(static_cast<float>(at) *
                              (static_cast<float>(inputs) / static_cast<float>(outputs)));
  };
  const auto place = [=](Index at, Index inputs, Index outputs) {
    return align_corners ? static_cast<double>(at * (inputs - 1)) / static_cast<double>(outputs - 1)
                         : static_cast<double>((2 * at + 1) * inputs - outputs) /
                               static_cast<double>(2 * outputs);
  };
  const auto each = [=](const auto& at, Index row, Index column) {
    if (mode == "nearest")
      return at(nearest(row, image.height, rows), nearest(column, image.width, columns));
    const double y = place(row, image.height, rows);
    const double x = place(column, image.width, columns);
    return total(16, [&](Index tap) {
      const Index i = static_cast<Index>(std::floor(y)) + tap / 4 - 1;
      const Index j = static_cast<Index>(std::floor(x)) + tap % 4 - 1;
      return interpolation_kernel(mode, y - static_cast<double>(i)) *
             interpolation_kernel(mode, x - static_cast<double>(j)) *
             at(std::clamp<Index>(i, 0, image.height - 1),
                std::clamp<Index>(j, 0, image.width - 1));
    });
  };
  const Json attrs = {{"sizes", {rows, columns}},
                      {"mode", mode},
                      {"align_corners", align_corners},
                      {"layout", image.channels == 1 ? "nchw" : "nhwc"}};
  return {"resize", {some(dtype, image.shape())}, attrs, image.into(rows, columns, each), 64};
}

}  // namespace

Cases resampling_cases(DType dtype) {
  constexpr Image planar{3, 22, 40, 1};
  constexpr Image packed{2, 9, 11, 16};
  return {padded(dtype, planar, "constant"),
          padded(dtype, planar, "reflect"),
          padded(dtype, packed, "edge"),
          resized(dtype, planar, 9, 93, "nearest"),
          resized(dtype, packed, 14, 7, "linear", true),
          resized(dtype, planar, 31, 67, "linear"),
          resized(dtype, planar, 44, 80, "cubic")};
}

}  // namespace kiln::tool::conformance
