// Sorts, runs and suppression.

#include <algorithm>
#include <numeric>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

/// Within each row of `length`, the positions of the elements from the largest down.
Vector falling_order(const Vector& x, Index length) {
  Vector order = tabulate(std::ssize(x), [&](Index i) { return i % length; });
  for (Index row = 0; row < std::ssize(x); row += length)
    std::stable_sort(order.begin() + row, order.begin() + row + length, [&](double a, double b) {
      return x[row + static_cast<Index>(a)] > x[row + static_cast<Index>(b)];
    });
  return order;
}

Case top_case(DType dtype, Index length, Index k) {
  constexpr Index rows = 3;
  return {"top_k", {some(dtype, {rows, length})}, {{"k", k}}, [=](const Vectors& in) {
            const Vector order = falling_order(in[0], length);
            const Vector top =
                tabulate(rows * k, [&](Index i) { return order[i / k * length + i % k]; });
            const auto value = [&](Index i) {
              return in[0][i / k * length + static_cast<Index>(top[i])];
            };
            return Vectors{tabulate(rows * k, value), top};
          }};
}

/// The runs' values and lengths, padded to the input's size, and their number.
Vectors runs_in(const Vectors& in) {
  Vector values(in[0].size());
  Vector lengths(in[0].size());
  Index runs = 0;
  for (const double x : in[0]) {
    if (runs == 0 || x != values[runs - 1]) values[runs++] = x;
    lengths[runs - 1] += 1;
  }
  return {values, lengths, {static_cast<double>(runs)}};
}

constexpr Index boxes = 150;
/// No ratio of such small areas is close to it.
constexpr double most_overlap = 0.30001;

/// With whole numbers for corners. The same boxes can be given as turned by right angles.
Json scattered_boxes(DType dtype, bool turned) {
  Json rows;
  for (Index i = 0; i < boxes; ++i) {
    const Index x = i * 37 % 41;
    const Index y = i * 23 % 29;
    const Index half_width = 2 + i % 5;
    const Index half_height = 2 + i % 7;
    rows.push_back(
        !turned      ? Json{x, y, x + 2 * half_width, y + 2 * half_height}
        : i % 2 == 0 ? Json{x + half_width, y + half_height, 2 * half_width, 2 * half_height, 0}
                     : Json{x + half_width, y + half_height, 2 * half_height, 2 * half_width, 90});
  }
  return listed(dtype, rows);
}

Vectors survivors_of(const Vectors& in) {
  const Json corners = scattered_boxes(DType::float64, false)["data"];
  const auto shared = [&](double a, double b) {
    const auto p = corners[static_cast<std::size_t>(a)].get<Vector>();
    const auto q = corners[static_cast<std::size_t>(b)].get<Vector>();
    return std::max(std::min(p[2], q[2]) - std::max(p[0], q[0]), 0.0) *
           std::max(std::min(p[3], q[3]) - std::max(p[1], q[1]), 0.0);
  };
  Vector kept;
  for (const double box : falling_order(in[1], boxes)) {
    const auto suppresses = [&](double better) {
      return shared(box, better) /
                 (shared(box, box) + shared(better, better) - shared(box, better)) >
             most_overlap;
    };
    if (std::ranges::none_of(kept, suppresses)) kept.push_back(box);
  }
  const auto count = static_cast<double>(kept.size());
  kept.resize(boxes, -1);
  return {kept, {count}};
}

}  // namespace

Cases order_cases(DType dtype) {
  constexpr Index size = 20001;
  const Json x = some(dtype, {size});
  Cases cases = {
      {"sort",
       {x},
       {},
       [](Vectors in) {
         std::ranges::sort(in[0]);
         return in;
       }},
      {"run_length_encode", {x}, {{"size", size}}, runs_in},
      {"unique_consecutive",
       {x},
       {{"size", size}},
       [](const Vectors& in) {
         const Vectors runs = runs_in(in);
         return Vectors{runs[0], runs[2]};
       }},
  };
  // By counting, on chip, and in passes.
  for (const Index length : {Index{13}, Index{1500}, size})
    cases.push_back(
        {"argsort", {some(dtype, {3, length})}, {{"descending", true}}, [=](const Vectors& in) {
           return Vectors{falling_order(in[0], length)};
         }});
  // By a wave, in rounds, and with a sort of its own.
  cases.insert(cases.end(),
               {top_case(dtype, 250, 8), top_case(dtype, size, 50), top_case(dtype, size, 2500)});
  for (const bool turned : {false, true}) {
    if (is_float(dtype))
      cases.push_back({"nms",
                       {scattered_boxes(dtype, turned), some(dtype, {boxes})},
                       {{"threshold", most_overlap}, {"size", boxes}},
                       survivors_of});
  }
  return cases;
}

}  // namespace kiln::tool::conformance
