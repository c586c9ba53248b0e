#include "check/verdict.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <cmath>
#include <span>

namespace kiln::tool::conformance {
namespace {

Vectors read_all(std::span<const Operand> inputs) {
  Vectors vectors;
  for (const Operand& input : inputs) {
    const Values values(std::get<Tensor>(input));
    vectors.push_back(tabulate(values.size(), [&](Index i) { return values[i]; }));
  }
  return vectors;
}

/// As an integer dtype stores it.
double wrapped(double value, DType dtype) {
  if (is_float(dtype)) return value;
  if (dtype == DType::boolean) return value != 0 ? 1 : 0;
  const double period = std::ldexp(1, static_cast<int>(8 * size_of(dtype)));
  return value -
         period * std::floor(value / period + (name_of(dtype).starts_with("int") ? 0.5 : 0));
}

/// Beyond a result's own rounding, for terms of about 1 that cancel.
double slack_for(const Case& each, DType dtype) {
  const double epsilon = dtype == DType::bfloat16 ? 0x1p-7 : dtype == DType::float16 ? 0x1p-10 : 0;
  return (dtype == DType::float64 ? 1e-14 : 1e-6) * std::sqrt(each.terms) +
         (each.rounds_terms ? 2 * epsilon : 0);
}

std::string mismatch(std::size_t output, Index element, double found, double expected) {
  return fmt::format("element {} of output {} is {}, not {}", element, output, found, expected);
}

/// Of the sum of `g` times the first output, by one element of `x`. None at a kink, a jump or a
/// tie.
std::optional<double> slope_at(const Case& each, const Vector& g, const Vectors& x, const Vector& y,
                               double& element) {
  constexpr double step = 0x1p-24;
  const double given = element;
  const auto towards = [&](double distance) {
    element = given + distance;
    const Vector moved = each.reference(x)[0];
    element = given;
    return total(std::ssize(y), [&](Index i) { return g[i] * (moved[i] - y[i]); }) / distance;
  };
  const double right = towards(step);
  const double left = towards(-step);
  if (std::abs(right - left) < 1e-4 * (1 + std::abs(right))) return (right + left) / 2;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> judge_forward(const Case& each, const PreparedRequest& ran) {
  const Vectors expected = each.reference(read_all(ran.inputs));
  if (expected.size() != ran.outputs.size())
    return fmt::format("it has {} outputs, not {}", ran.outputs.size(), expected.size());
  for (std::size_t output = 0; output < expected.size(); ++output) {
    const Values found(ran.outputs[output]);
    if (found.size() != std::ssize(expected[output]))
      return fmt::format("output {} has {} elements, not {}", output, found.size(),
                         expected[output].size());
    for (Index i = 0; i < found.size(); ++i) {
      const double wanted = wrapped(expected[output][i], found.dtype());
      if (!found.holds(i, wanted, slack_for(each, found.dtype())))
        return mismatch(output, i, found[i], wanted);
    }
  }
  return std::nullopt;
}

std::optional<std::string> judge_gradient(const Case& each, const PreparedRequest& ran) {
  constexpr Index samples = 24;
  const Vector g = read_all(std::span(ran.inputs).first(1))[0];
  Vectors x = read_all(std::span(ran.inputs).subspan(1));
  const Vector y = each.reference(x)[0];
  std::size_t output = 0;
  for (std::size_t input = 0; input < x.size(); ++input) {
    if (!is_float(std::get<Tensor>(ran.inputs[input + 1]).dtype())) continue;
    const Values found(ran.outputs.at(output));
    Index compared = 0;
    for (Index sample = 0; sample < samples; ++sample) {
      const Index i = (found.size() - 1) * sample / (samples - 1);
      const std::optional<double> slope = slope_at(each, g, x, y, x[input][i]);
      if (!slope) continue;
      ++compared;
      // The differences are no more exact than float32.
      const DType judged = found.dtype() == DType::float64 ? DType::float32 : found.dtype();
      const double slack = slack_for(each, judged) + 1e-5 * (1 + std::abs(*slope));
      if (!found.holds(i, *slope, slack)) return mismatch(output, i, found[i], *slope);
    }
    if (compared == 0)
      return fmt::format("the reference has no slope to hold output {} against", output);
    ++output;
  }
  return std::nullopt;
}

}  // namespace kiln::tool::conformance
