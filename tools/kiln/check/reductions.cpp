// Reductions, the norms, metrics and losses.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

double sum_of(const Vector& x) {
  return total(std::ssize(x), [&](Index i) { return x[i]; });
}
double mean_of(const Vector& x) { return sum_of(x) / static_cast<double>(x.size()); }
double dot(const Vector& a, const Vector& b) {
  return total(std::ssize(a), [&](Index i) { return a[i] * b[i]; });
}

template <class Function>
Vector mapped(Vector x, const Function& function) {
  std::ranges::transform(x, x.begin(), function);
  return x;
}

Vector centred(const Vector& x) {
  return mapped(x, [mean = mean_of(x)](double each) { return each - mean; });
}
double mean_square(const Vector& x) { return dot(x, x) / static_cast<double>(x.size()); }
double variance_of(const Vector& x) { return mean_square(centred(x)); }
Vector over_root_mean_square(const Vector& x, double eps) {
  return mapped(x, [root = std::sqrt(mean_square(x) + eps)](double each) { return each / root; });
}

Vector log_softmax_of(const Vector& x) {
  const double level = std::log(sum_of(mapped(x, [](double each) { return std::exp(each); })));
  return mapped(x, [=](double each) { return each - level; });
}

/// A matrix, taken along one of its axes.
struct Lines {
  Index rows, columns, axis;

  Index length() const { return axis == 0 ? rows : columns; }
  Index count() const { return rows * columns / length(); }
  Index place(Index line, Index i) const {
    return axis == 0 ? i * columns + line : line * columns + i;
  }
  Vector line(const Vector& x, Index number) const {
    return tabulate(length(), [&](Index i) { return x[place(number, i)]; });
  }

  /// `function` gives a number for each line, or a new line.
  template <class Function>
  Vector apply(const Vector& x, const Function& function) const {
    if constexpr (std::is_same_v<std::invoke_result_t<Function, Vector>, Vector>) {
      Vector y(x.size());
      for (Index number = 0; number < count(); ++number) {
        const Vector result = function(line(x, number));
        for (Index i = 0; i < length(); ++i) y[place(number, i)] = result[i];
      }
      return y;
    } else {
      return tabulate(count(), [&](Index number) { return function(line(x, number)); });
    }
  }

  template <class Function>
  Case each(const char* op, DType dtype, std::string_view attribute, Function function) const {
    return {op,
            {some(dtype, {rows, columns})},
            {{attribute, attribute == "axes" ? Json{axis} : Json(axis)}},
            [=, *this](const Vectors& x) { return Vectors{apply(x[0], function)}; },
            static_cast<double>(length())};
  }
};

Cases line_cases(DType dtype) {
  using X = const Vector&;
  Cases cases;
  // Rows for a thread, a wave, a block and several blocks; then columns.
  for (const Lines lines :
       {Lines{301, 5, 1}, {37, 250, 1}, {3, 9001, 1}, {1, 70001, 1}, {701, 24, 0}}) {
    cases.push_back(lines.each("sum", dtype, "axes", sum_of));
    cases.push_back(lines.each("argmax", dtype, "axis",
                               [](X x) { return std::ranges::max_element(x) - x.begin(); }));
    cases.push_back(lines.each("cumsum", dtype, "axis", [](Vector x) {
      std::partial_sum(x.begin(), x.end(), x.begin());
      return x;
    }));
    if (!is_float(dtype)) continue;
    cases.push_back(lines.each("variance", dtype, "axes", variance_of));
    cases.push_back(lines.each("log_softmax", dtype, "axis", log_softmax_of));
  }
  const Lines few = {301, 5, 1};
  const Lines many = {37, 250, 1};
  // clang-format off
  cases.insert(cases.end(), {
      many.each("mean", dtype, "axes", mean_of),
      few.each("prod", dtype, "axes", [](X x) { return std::accumulate(x.begin(), x.end(), 1.0, std::multiplies()); }),
      many.each("max", dtype, "axes", [](X x) { return std::ranges::max(x); }),
      many.each("min", dtype, "axes", [](X x) { return std::ranges::min(x); }),
      few.each("any", dtype, "axes", [](X x) { return dot(x, x) > 0; }),
      few.each("all", dtype, "axes", [](X x) { return std::ranges::count(x, 0) == 0; }),
      many.each("argmin", dtype, "axis", [](X x) { return std::ranges::min_element(x) - x.begin(); }),
      many.each("softmax", dtype, "axis", [](X x) { return mapped(log_softmax_of(x), [](double each) { return std::exp(each); }); }),
      many.each("layer_norm", dtype, "axis", [](X x) { return over_root_mean_square(centred(x), 1e-5); }),
      many.each("rms_norm", dtype, "axis", [](X x) { return over_root_mean_square(x, 1e-6); }),
  });
  // clang-format on
  return cases;
}

/// Samples by channels, or by classes.
constexpr Lines samples = {201, 7, 1};

Vectors summary_of(const Vectors& in) {
  const Vector& x = in[0];
  const double deviation =
      std::sqrt(dot(centred(x), centred(x)) / static_cast<double>(x.size() - 1));
  return {{std::ranges::min(x), std::ranges::max(x), mean_of(x), deviation}};
}

Vectors recall_of(const Vectors& in) {
  Vector hits(samples.columns);
  Vector counts(samples.columns);
  for (Index row = 0; row < samples.rows; ++row) {
    const Vector scores = samples.line(in[0], row);
    const auto label = static_cast<Index>(in[1][row]);
    counts[label] += 1;
    hits[label] += std::ranges::max_element(scores) - scores.begin() == label ? 1 : 0;
  }
  return {tabulate(samples.columns, [&](Index i) { return hits[i] / std::max(counts[i], 1.0); }),
          counts};
}

Vectors cosine_loss_of(const Vectors& in) {
  return {{mean_of(tabulate(samples.rows, [&](Index row) {
    const Vector a = samples.line(in[0], row);
    const Vector b = samples.line(in[1], row);
    const double cosine = dot(a, b) / std::sqrt((dot(a, a) + 1e-12) * (dot(b, b) + 1e-12));
    return in[2][row] == 1 ? 1 - cosine : in[2][row] == -1 ? std::max(cosine, 0.0) : 0;
  }))}};
}

Vectors batch_norm_of(const Vectors& in, bool training) {
  constexpr Lines channels = {samples.rows, samples.columns, 0};
  const Vector mean = training ? channels.apply(in[0], mean_of) : in[3];
  const Vector variance = training ? channels.apply(in[0], variance_of) : in[4];
  const Vector y = tabulate(std::ssize(in[0]), [&](Index i) {
    const Index c = i % channels.columns;
    return (in[0][i] - mean[c]) / std::sqrt(variance[c] + 1e-5) * in[1][c] + in[2][c];
  });
  if (!training) return {y};
  const auto updated = [](const Vector& old, const Vector& batch, double factor) {
    return tabulate(std::ssize(old),
                    [&](Index c) { return 0.9 * old[c] + 0.1 * factor * batch[c]; });
  };
  return {y, updated(in[3], mean, 1),
          updated(in[4], variance, channels.rows / (channels.rows - 1.0))};
}

}  // namespace

Cases reduction_cases(DType dtype) {
  Cases cases = line_cases(dtype);
  if (!is_float(dtype)) return cases;
  const Json x = some(dtype, {samples.rows, samples.columns});
  const Json factor = between(dtype, {samples.columns}, 0.5, 2);
  const auto labels = [](double low, double high) {
    return between(DType::int32, {samples.rows}, low, high);
  };
  constexpr double terms = samples.rows;
  // clang-format off
  cases.insert(cases.end(), {
      {"lp_norm", {x}, {}, [](const Vectors& in) { return Vectors{{dot(in[0], in[0])}}; }, terms},
      {"summarize", {x}, {}, summary_of, terms},
      {"perplexity", {between(dtype, {samples.rows}, 0.1, 1)}, {},
       [](const Vectors& in) { return Vectors{{std::exp(-mean_of(mapped(in[0], [](double p) { return std::log(p); })))}}; }, terms},
      {"multi_class_accuracy", {x, labels(0, samples.columns)}, {}, recall_of},
      {"cosine_embedding_loss", {x, x, labels(-1, 2)}, {}, cosine_loss_of},
      {"enforce_finite", {x}, {}, std::identity()},
  });
  // clang-format on
  for (const bool training : {false, true})
    cases.push_back({"batch_norm",
                     {x, factor, factor, factor, factor},
                     {{"training", training}},
                     [=](const Vectors& in) { return batch_norm_of(in, training); },
                     terms});
  return cases;
}

}  // namespace kiln::tool::conformance
