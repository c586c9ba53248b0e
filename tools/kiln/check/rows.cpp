// Operators on the rows of logits, and on the groups of an image.

#include <algorithm>
#include <cmath>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

double log_sum_exp(const Vector& x, Index row, Index length) {
  return std::log(total(length, [&](Index i) { return std::exp(x[row * length + i]); }));
}

Case loss_case(DType dtype, Index rows, Index classes) {
  constexpr Index ignored = 2;
  const auto loss = [=](const Vectors& in, Index row) {
    const auto label = static_cast<Index>(in[1][row]);
    return label == ignored ? 0 : log_sum_exp(in[0], row, classes) - in[0][row * classes + label];
  };
  return {"cross_entropy",
          {some(dtype, {rows, classes}),
           between(DType::int64, {rows}, 0, static_cast<double>(classes))},
          {{"ignore_index", ignored}},
          by_element(rows, loss),
          static_cast<double>(classes)};
}

Case group_case(DType dtype, bool channels_last, Index pixels, Index groups, Index run) {
  constexpr Index batch = 2;
  const Index channels = groups * run;
  const auto normed = [=](const Vectors& in) {
    Vector y(in[0].size());
    const Index count = pixels * run;
    for (Index group = 0; group < batch * groups; ++group) {
      const auto channel = [&](Index i) { return group % groups * run + i / pixels; };
      const auto at = [&](Index i) {
        return channels_last ? (group / groups * pixels + i % pixels) * channels + channel(i)
                             : group * count + i;
      };
      const auto mean_of = [&](const auto& term) {
        return total(count, term) / static_cast<double>(count);
      };
      const double mean = mean_of([&](Index i) { return in[0][at(i)]; });
      const double deviation =
          std::sqrt(mean_of([&](Index i) { return std::pow(in[0][at(i)] - mean, 2); }) + 1e-5);
      for (Index i = 0; i < count; ++i)
        y[at(i)] = (in[0][at(i)] - mean) / deviation * in[1][channel(i)] + in[2][channel(i)];
    }
    return Vectors{y};
  };
  const Json factor = between(dtype, {channels}, 0.5, 2);
  const Dims shape = channels_last ? Dims{batch, pixels, channels} : Dims{batch, channels, pixels};
  return {"group_norm",
          {some(dtype, shape), factor, factor},
          {{"groups", groups}, {"layout", channels_last ? "nhwc" : "nchw"}},
          normed,
          static_cast<double>(pixels * run)};
}

}  // namespace

Cases row_cases(DType dtype) {
  if (!is_float(dtype)) return {};
  constexpr Index rows = 37;
  constexpr Index length = 250;
  return {
      {"logsumexp",
       {some(dtype, {rows, length})},
       {{"axes", {1}}},
       by_element(rows,
                  [](const Vectors& in, Index row) { return log_sum_exp(in[0], row, length); }),
       length},
      loss_case(dtype, 201, 7),
      // A cluster shares this one's rows and the next one's, where the target has clusters.
      loss_case(dtype, 2, 70001),
      group_case(dtype, true, 1001, 4, 10),
      group_case(dtype, false, 49, 3, 5),
  };
}

}  // namespace kiln::tool::conformance
