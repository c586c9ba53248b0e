// Holds a TmaLayout against a model of what TMA loads, written from PTX's description of it.

#include "runtime/families/contract/tma_layout.h"

#include <random>

#include "runtime/core/layout.h"
#include "tests/support/support.h"

namespace kiln::contraction {
namespace {

constexpr std::int64_t padding = -1;

struct Slide {
  std::int64_t extent, taps, step, dilation, pad, windows;
};

/// A convolution in nhwc. Its axes are the images, two of windows, the filters, two of taps and the
/// channels.
struct Layer {
  std::int64_t images, channels;
  Slide down, across;

  Gemm gemm() const {
    const auto iota = [](Dims strides, std::int64_t first = 0) {
      return View{DType::int64, no_buffer, 1, first, std::move(strides)};
    };
    const auto placed = [](const Dims& shape) {
      return Placed{shape, {DType::float16, 0, 16, 0, row_major_strides(shape)}};
    };
    ContractProblem problem{
        .shape = {images, down.windows, across.windows, 8, down.taps, across.taps, channels},
        .kept = 4};
    problem.operands[0] = {
        placed({images, down.extent, across.extent, channels}),
        {iota({1, 0, 0, 0, 0, 0, 0}), iota({0, down.step, 0, 0, down.dilation, 0, 0}, -down.pad),
         iota({0, 0, across.step, 0, 0, across.dilation, 0}, -across.pad),
         iota({0, 0, 0, 0, 0, 0, 1})}};
    problem.operands[1] = {placed({8, down.taps, across.taps, channels}),
                           {iota({0, 0, 0, 1, 0, 0, 0}), iota({0, 0, 0, 0, 1, 0, 0}),
                            iota({0, 0, 0, 0, 0, 1, 0}), iota({0, 0, 0, 0, 0, 0, 1})}};
    problem.outputs = {placed({images, down.windows, across.windows, 8}).view};
    problem.outputs[0].strides.resize(problem.shape.size());
    return Gemm(problem);
  }

  /// Of the image's element for this m and k.
  std::int64_t offset(std::int64_t m, std::int64_t k) const {
    const std::int64_t image = m / across.windows / down.windows;
    const std::int64_t tap = k / channels;
    const std::int64_t y = m / across.windows % down.windows * down.step +
                           tap / across.taps * down.dilation - down.pad;
    const std::int64_t x =
        m % across.windows * across.step + tap % across.taps * across.dilation - across.pad;
    if (image >= images || y < 0 || y >= down.extent || x < 0 || x >= across.extent) return padding;
    return ((image * down.extent + y) * across.extent + x) * channels + k % channels;
  }
};

Dims corner_of(const TmaLayout& tma, std::int64_t m, std::int64_t k) {
  Dims at = tma.origin;
  for (auto [runs, flat] : {std::pair(&tma.groups[1], m), std::pair(&tma.groups[2], k)}) {
    for (const StepRun& run : *runs) {
      const std::int64_t index = &run == &runs->back() ? flat : flat % run.extent;
      for (std::size_t i = 0; i < at.size(); ++i) at[i] += index * run.step[i];
      flat /= run.extent;
    }
  }
  return at;
}

/// Of the first element of a box's line. In im2col mode, the lines walk the bounding box.
std::int64_t loaded_offset(const TmaLayout& tma, Dims at, std::int64_t line) {
  const TensorMap& map = tma.map;
  const auto extent = [&](std::size_t axis) {
    return static_cast<std::int64_t>(map.extents.at(axis));
  };
  if (!map.im2col) at[1] += std::exchange(line, 0);
  for (; line > 0; --line) {
    for (std::size_t axis = 1; axis < map.rank; ++axis) {
      at[axis] += map.steps.at(axis);
      if (axis + 1 == map.rank || at[axis] < extent(axis) + map.im2col->upper.at(axis - 1)) break;
      at[axis] = map.im2col->lower.at(axis - 1);
    }
  }
  for (std::size_t tap = map.rank; tap < at.size(); ++tap) at[tap - map.rank + 1] += at[tap];
  std::int64_t offset = tma.base.offset + at[0];
  for (std::size_t axis = 1; axis < map.rank; ++axis) {
    if (at[axis] < 0 || at[axis] >= extent(axis)) return padding;
    offset +=
        at[axis] * static_cast<std::int64_t>(map.stride_bytes.at(axis - 1) / map.element_bytes);
  }
  return offset;
}

TEST(TmaLayout, ABoxHasItsWindowsPixelsAndZerosBeyondThem) {
  std::mt19937 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto draw = [&](std::int64_t least, std::int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  const auto slide = [&] {
    Slide each{draw(33, 50), draw(1, 4), draw(1, 3), draw(1, 2), draw(0, 2), 0};
    each.windows =
        (each.extent + each.pad + draw(0, 2) - (each.taps - 1) * each.dilation - 1) / each.step + 1;
    return each;
  };
  for (int trial = 0; trial < 200; ++trial) {
    const Layer layer{draw(1, 3), 64 * draw(1, 2), slide(), slide()};
    const Gemm gemm = layer.gemm();
    const std::optional<TmaLayout> tma = TmaLayout::of(OperandLayout(gemm, 0), gemm.shape);
    ASSERT_TRUE(tma) << trial;
    for (int box = 0; box < 20; ++box) {
      const std::int64_t m = box == 0 ? gemm.size(gemm.m) - 1 : draw(0, gemm.size(gemm.m) - 1);
      const std::int64_t k = 64 * draw(0, gemm.size(gemm.k) / 64 - 1);
      const std::int64_t line = draw(0, 127);
      ASSERT_EQ(loaded_offset(*tma, corner_of(*tma, m, k), line), layer.offset(m + line, k))
          << trial;
    }
  }
}

TEST(TmaLayout, AKTileMayNotSpanTwoTaps) {
  const Slide slide{64, 3, 1, 1, 1, 64};
  const Gemm gemm = Layer{1, 96, slide, slide}.gemm();
  EXPECT_FALSE(TmaLayout::of(OperandLayout(gemm, 0), gemm.shape));
}

}  // namespace
}  // namespace kiln::contraction
