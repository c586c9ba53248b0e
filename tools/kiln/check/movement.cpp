// Views, pieces, indices and segments.

#include <algorithm>
#include <cmath>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

constexpr Index height = 67;
constexpr Index width = 130;
constexpr Index area = height * width;

/// An operator whose element `i` is its input's element `from(i)`.
Case moved(const char* op, const Json& x, const Json& attrs, Index count, Index (*from)(Index)) {
  return {op, {x}, attrs, by_element(count, [=](const Vectors& in, Index i) {
            return in[0][from(i)];
          })};
}

Cases view_cases(DType dtype) {
  const Json x = some(dtype, {height, width});
  Json misaligned = x;
  misaligned["align"] = size_of(dtype);
  const auto same = [](Index i) { return i; };
  // clang-format off
  return {
      moved("copy", misaligned, {}, area, same),
      moved("reshape", x, {{"shape", {-1, 10}}}, area, same),
      moved("squeeze", some(dtype, {1, area}), {}, area, same),
      moved("expand_dims", x, {{"axes", {1}}}, area, same),
      moved("broadcast_to", some(dtype, {height, 1}), {{"shape", {height, width}}}, area, [](Index i) { return i / width; }),
      moved("transpose", x, {}, area, [](Index i) { return i % height * width + i / height; }),
      moved("transpose", some(dtype, {area, 3}), {}, area * 3, [](Index i) { return i % area * 3 + i / area; }),
      moved("slice", x, {{"starts", {1}}, {"ends", {width}}, {"axes", {1}}, {"steps", {2}}}, area / 2, [](Index i) { return 2 * i + 1; }),
      moved("reverse", x, {}, area, [](Index i) { return area - 1 - i; }),
      {"concat", {x, some(dtype, {height, 3})}, {{"axis", 1}}, by_element(height * (width + 3), [](const Vectors& in, Index i) {
         const Index row = i / (width + 3);
         const Index column = i % (width + 3);
         return column < width ? in[0][row * width + column] : in[1][row * 3 + column - width];
       })},
      {"stack", {x, x}, {{"axis", -1}}, by_element(2 * area, [](const Vectors& in, Index i) { return in[i % 2][i / 2]; })},
      {"split", {x}, {{"sizes", {7, height - 7}}}, [](const Vectors& in) {
         return Vectors{{in[0].begin(), in[0].begin() + 7 * width}, {in[0].begin() + 7 * width, in[0].end()}};
       }},
      {"unpack_int4", {x}, {}, by_element(2 * area, [](const Vectors& in, Index i) {
         const double half = i % 2 == 0 ? std::fmod(in[0][i / 2], 16) : std::floor(in[0][i / 2] / 16);
         return half < 8 ? half : half - 16;
       })},
      {"glu", {some(dtype, {2, area})}, {{"axis", 0}},
       by_element(area, [](const Vectors& in, Index i) { return in[0][i] / (1 + std::exp(-in[0][area + i])); })},
  };
  // clang-format on
}

Vectors sum_into_rows(const Vectors& in) {
  Vector dense(area);
  for (Index i = 0; i < std::ssize(in[1]); ++i)
    dense[position(in[0][i / width], height) * width + i % width] += in[1][i];
  return {dense};
}

Vectors normalize_rows(const Vectors& in) {
  Vector x = in[0];
  for (const double index : in[1]) {
    const Index first = position(index, height) * width;
    const double norm =
        std::sqrt(total(width, [&](Index i) { return std::pow(in[0][first + i], 2); }));
    for (Index i = first; i < first + width && norm > 1; ++i) x[i] = in[0][i] / (norm + 1e-12);
  }
  return {x};
}

Vectors decay_rows(const Vectors& in) {
  Vector x = in[0];
  for (const double index : in[1]) {
    for (Index i = 0; i < width; ++i) x[position(index, height) * width + i] *= 0.875;
  }
  return {x};
}

Cases indexed_cases(DType dtype) {
  constexpr Index count = 100;
  const Json x = some(dtype, {height, width});
  const Json picks = between(DType::int32, {count}, -height, height);
  // clang-format off
  return {
      {"gather", {x, picks}, {}, by_element(count * width, [](const Vectors& in, Index i) {
         return in[0][position(in[1][i / width], height) * width + i % width];
       }), count},
      {"one_hot", {some(dtype, {count})}, {{"depth", 10}},
       by_element(count * 10, [](const Vectors& in, Index i) { return position(in[0][i / 10], 10) == i % 10; })},
      {"sparse_to_dense", {picks, some(dtype, {count, width})}, {{"rows", height}}, sum_into_rows, count},
      {"find", {some(dtype, {12}), some(dtype, {count})}, {}, by_element(count, [](const Vectors& in, Index i) {
         return std::find(in[0].rbegin(), in[0].rend(), in[1][i]).base() - in[0].begin() - 1;
       })},
      {"sparse_normalize", {x, picks}, {}, normalize_rows},
      {"sparse_lp_regularize", {x, picks}, {{"lambda", 0.125}}, decay_rows},
  };
  // clang-format on
}

/// A reference that goes through the indices in order. They name rows, one for each column.
template <class Write>
auto scattering(Write write) {
  return [=](const Vectors& in) {
    Vector x = in[0];
    for (Index i = 0; i < std::ssize(in[1]); ++i)
      write(x[position(in[1][i], height) * width + i % width], in[2][i]);
    return Vectors{x};
  };
}

Cases along_axis_cases(DType dtype) {
  constexpr Index count = 20;
  const Json x = some(dtype, {height, width});
  const Json picks = between(DType::int32, {count, width}, -height, height);
  const Json updates = some(dtype, {count, width});
  // clang-format off
  return {
      {"take_along_axis", {x, picks}, {}, by_element(count * width, [](const Vectors& in, Index i) {
         return in[0][position(in[1][i], height) * width + i % width];
       }), count},
      {"scatter", {x, picks, updates}, {}, scattering([](double& element, double update) { element = update; })},
      {"scatter_add", {x, picks, updates}, {}, scattering([](double& element, double update) { element += update; }), count},
      {"update_slice", {x, updates, listed(DType::int32, {-30})}, {}, [](const Vectors& in) {
         Vector result = in[0];
         std::ranges::copy(in[1], result.begin() + position(in[2][0], height) * width);
         return Vectors{result};
       }},
  };
  // clang-format on
}

Cases segment_cases(DType dtype) {
  const Json lengths = listed(DType::int32, {2, 0, 3});
  // clang-format off
  return {
      {"lengths_pad", {some(dtype, {5, width}), lengths}, {{"length", 3}, {"value", 1}}, by_element(9 * width, [](const Vectors& in, Index i) {
         const Index row = std::array{0, 1, -1, -1, -1, -1, 2, 3, 4}[i / width];
         return row < 0 ? 1 : in[0][row * width + i % width];
       })},
      {"reverse_packed_segments", {some(dtype, {4, 3, width}), lengths}, {}, by_element(12 * width, [](const Vectors& in, Index i) {
         const Index step = i / (3 * width);
         const auto length = static_cast<Index>(in[1][i / width % 3]);
         return in[0][(step < length ? length - 1 - step : step) * 3 * width + i % (3 * width)];
       })},
      {"lengths_range", {listed(dtype, {2, 0, 3})}, {{"size", 5}}, [](const Vectors& in) {
         Vector steps;
         for (const double length : in[0]) std::ranges::copy(tabulate(static_cast<Index>(length), std::identity()), std::back_inserter(steps));
         return Vectors{steps};
       }},
  };
  // clang-format on
}

}  // namespace

Cases movement_cases(DType dtype) {
  Cases cases;
  for (const auto group : {view_cases, indexed_cases, along_axis_cases, segment_cases})
    std::ranges::move(group(dtype), std::back_inserter(cases));
  return cases;
}

}  // namespace kiln::tool::conformance
