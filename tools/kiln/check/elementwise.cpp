#include <algorithm>
#include <cmath>
#include <numbers>

#include "check/case.h"

namespace kiln::tool::conformance {
namespace {

/// What an operator is given: any dtype, or only floats, which may have to lie in a range.
enum class Domain { any, floats, positive, unit };

struct Formula {
  const char* op;
  Domain domain;
  std::function<double(double, double, double)> function;
  std::size_t arity;
  Json attrs = Json::object();
};

template <class Function>
Formula formula(const char* op, Domain domain, Function f, Json attrs = Json::object()) {
  if constexpr (std::is_invocable_v<Function, double>) {
    return {op, domain, [=](double x, double, double) { return f(x); }, 1, std::move(attrs)};
  } else if constexpr (std::is_invocable_v<Function, double, double>) {
    return {op, domain, [=](double a, double b, double) { return f(a, b); }, 2, std::move(attrs)};
  } else {
    return {op, domain, f, 3, std::move(attrs)};
  }
}

double larger(double a, double b) { return a > b || std::isnan(a) ? a : b; }
double smaller(double a, double b) { return -larger(-a, -b); }
double held(double x, double low, double high) { return smaller(larger(x, low), high); }
double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double soft_plus(double x) { return x > 40 ? x : std::log1p(std::exp(x)); }
double exponential_unit(double x, double alpha) { return x > 0 ? x : alpha * std::expm1(x); }

double modulo(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double floored_quotient(double a, double b) {
  const double rest = std::fmod(a, b);
  return b == 0 ? a / b : std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

std::vector<Formula> formulas(DType dtype) {
  using enum Domain;
  using X = double;
  const bool whole = !is_float(dtype);
  const auto width = static_cast<X>(8 * size_of(dtype));
  const auto bits = [](X x) { return static_cast<Index>(x); };
  // clang-format off
  return {
      formula("add", any, [](X a, X b) { return a + b; }),
      formula("subtract", any, [](X a, X b) { return a - b; }),
      formula("multiply", any, [](X a, X b) { return a * b; }),
      formula("divide", any, [](X a, X b) { return a / b; }),
      formula("floor_divide", any, [=](X a, X b) { return whole && b == 0 ? 0 : floored_quotient(a, b); }),
      formula("trunc_divide", any, [=](X a, X b) { return whole && b == 0 ? 0 : std::trunc(a / b); }),
      formula("remainder", any, [=](X a, X b) { return whole && b == 0 ? 0 : modulo(a, b); }),
      formula("fmod", any, [=](X a, X b) { return whole && b == 0 ? 0 : std::fmod(a, b); }),
      formula("pow", whole ? any : positive, [=](X a, X b) { return whole && b < 0 && std::abs(a) != 1 ? 0 : std::pow(a, b); }),
      formula("maximum", any, larger),
      formula("minimum", any, smaller),
      formula("fmax", any, [](X a, X b) { return std::fmax(a, b); }),
      formula("fmin", any, [](X a, X b) { return std::fmin(a, b); }),
      formula("heaviside", any, [](X a, X b) { return a == 0 ? b : a > 0 ? 1 : a < 0 ? 0 : a; }),
      formula("atan2", floats, [](X a, X b) { return std::atan2(a, b); }),
      formula("prelu", any, [](X a, X b) { return a > 0 ? a : a * b; }),

      formula("equal", any, [](X a, X b) { return a == b; }),
      formula("not_equal", any, [](X a, X b) { return a != b; }),
      formula("less", any, [](X a, X b) { return a < b; }),
      formula("less_equal", any, [](X a, X b) { return a <= b; }),
      formula("greater", any, [](X a, X b) { return a > b; }),
      formula("greater_equal", any, [](X a, X b) { return a >= b; }),
      formula("logical_and", any, [](X a, X b) { return a != 0 && b != 0; }),
      formula("logical_or", any, [](X a, X b) { return a != 0 || b != 0; }),
      formula("logical_xor", any, [](X a, X b) { return (a != 0) != (b != 0); }),
      formula("logical_not", any, [](X x) { return x == 0; }),
      formula("bitwise_and", any, [=](X a, X b) { return bits(a) & bits(b); }),
      formula("bitwise_or", any, [=](X a, X b) { return bits(a) | bits(b); }),
      formula("bitwise_xor", any, [=](X a, X b) { return bits(a) ^ bits(b); }),
      formula("left_shift", any, [=](X a, X b) { return b < 0 || b >= width ? 0 : std::ldexp(a, static_cast<int>(b)); }),
      formula("right_shift", any, [=](X a, X b) { return std::floor(std::ldexp(a, -static_cast<int>(b < 0 || b > width ? width : b))); }),
      formula("bitwise_not", any, [=](X x) { return (dtype == DType::boolean ? 1 : -1) - x; }),
      formula("isnan", any, [](X x) { return std::isnan(x); }),
      formula("isinf", any, [](X x) { return std::isinf(x); }),
      formula("isfinite", any, [](X x) { return std::isfinite(x); }),

      formula("abs", any, [](X x) { return std::abs(x); }),
      formula("negative", any, [](X x) { return -x; }),
      formula("sign", any, [](X x) { return x > 0 ? 1 : x < 0 ? -1 : x; }),
      formula("ceil", any, [](X x) { return std::ceil(x); }),
      formula("floor", any, [](X x) { return std::floor(x); }),
      formula("round", any, [](X x) { return std::nearbyint(x); }),
      formula("trunc", any, [](X x) { return std::trunc(x); }),
      formula("square", any, [](X x) { return x * x; }),
      formula("cube", any, [](X x) { return x * x * x; }),
      formula("sqrt", positive, [](X x) { return std::sqrt(x); }),
      formula("rsqrt", positive, [](X x) { return 1 / std::sqrt(x); }),
      formula("reciprocal", positive, [](X x) { return 1 / x; }),
      formula("exp", floats, [](X x) { return std::exp(x); }),
      formula("expm1", floats, [](X x) { return std::expm1(x); }),
      formula("log", positive, [](X x) { return std::log(x); }),
      formula("log1p", positive, [](X x) { return std::log1p(x); }),
      formula("sin", floats, [](X x) { return std::sin(x); }),
      formula("cos", floats, [](X x) { return std::cos(x); }),
      formula("tan", unit, [](X x) { return std::tan(x); }),
      formula("sinh", floats, [](X x) { return std::sinh(x); }),
      formula("cosh", floats, [](X x) { return std::cosh(x); }),
      formula("tanh", floats, [](X x) { return std::tanh(x); }),
      formula("erf", floats, [](X x) { return std::erf(x); }),
      formula("erfc", floats, [](X x) { return std::erfc(x); }),
      formula("exp2", floats, [](X x) { return std::exp2(x); }),
      formula("log2", positive, [](X x) { return std::log2(x); }),
      formula("log10", positive, [](X x) { return std::log10(x); }),
      formula("asin", floats, [](X x) { return std::asin(x); }),
      formula("acos", floats, [](X x) { return std::acos(x); }),
      formula("atan", floats, [](X x) { return std::atan(x); }),
      formula("asinh", floats, [](X x) { return std::asinh(x); }),
      formula("acosh", floats, [](X x) { return std::acosh(x); }),
      formula("atanh", floats, [](X x) { return std::atanh(x); }),

      formula("cast", any, [](X x) { return std::isnan(x) ? 0 : std::trunc(held(x, -128, 127)); }, {{"dtype", "int8"}}),
      formula("cast", any, [](X x) { return x; }, {{"dtype", "float8_e4m3fn"}}),
      formula("clip", any, [](X x) { return held(x, 0, 2); }, {{"min", 0}, {"max", 2}}),
      formula("scale", any, [](X x) { return 3 * x; }, {{"scale", 3}}),
      formula("logit", unit, [](X x) { return std::log(x / (1 - x)); }),
      formula("replace_nan", any, [](X x) { return std::isnan(x) ? 7 : x; }, {{"value", 7}}),
      formula("stump", any, [](X x) { return x <= 1 ? 5 : x > 1 ? 8 : x; }, {{"threshold", 1}, {"low", 5}, {"high", 8}}),
      formula("custom", floats, [](X a, X b) { return a - b * 2; }, {{"name", "f"}, {"source", "template <class T> T f(T a, T b) { return a - b * 2; }"}}),

      formula("relu", any, [](X x) { return larger(x, 0); }),
      formula("relu_n", any, [](X x) { return held(x, 0, 6); }),
      formula("leaky_relu", floats, [](X x) { return x > 0 ? x : x / 100; }),
      formula("elu", floats, [](X x) { return exponential_unit(x, 1); }),
      formula("selu", floats, [](X x) { return 1.0507009873554805 * exponential_unit(x, 1.6732632423543772); }),
      formula("gelu", floats, [](X x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }),
      formula("gelu", floats, [](X x) { return x * logistic(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x)); },
              {{"approximate", "tanh"}}),
      formula("sigmoid", floats, logistic),
      formula("log_sigmoid", floats, [](X x) { return -soft_plus(-x); }),
      formula("hard_sigmoid", floats, [](X x) { return held(x + 3, 0, 6) / 6; }),
      formula("hard_swish", floats, [](X x) { return x * held(x + 3, 0, 6) / 6; }),
      formula("hard_tanh", floats, [](X x) { return held(x, -1, 1); }),
      formula("hard_shrink", floats, [](X x) { return std::abs(x) <= 0.5 ? 0 : x; }),
      formula("soft_shrink", floats, [](X x) { return x - held(x, -0.5, 0.5); }),
      formula("silu", floats, [](X x) { return x * logistic(x); }),
      formula("mish", floats, [](X x) { return x * std::tanh(soft_plus(x)); }),
      formula("softplus", floats, soft_plus),
      formula("softsign", floats, [](X x) { return x / (1 + std::abs(x)); }),
      formula("threshold", any, [](X x) { return x <= 1 ? 9 : x; }, {{"threshold", 1}, {"value", 9}}),

      formula("where", any, [](X condition, X a, X b) { return condition != 0 ? a : b; }),
      formula("add_n", any, [](X a, X b, X c) { return a + b + c; }),
      formula("mean_n", any, [](X a, X b, X c) { return (a + b + c) / 3; }),
      formula("maximum_n", any, [](X a, X b, X c) { return larger(larger(a, b), c); }),
      formula("minimum_n", any, [](X a, X b, X c) { return smaller(smaller(a, b), c); }),
  };
  // clang-format on
}

}  // namespace

Cases elementwise_cases(DType dtype) {
  const Json edges = {"nan", "inf", "-inf", 0, 0.5, -0.5, 1, -1, 2.5, -3, 40};
  const std::size_t pairs = edges.size() * edges.size();
  // Every pair of edges, in the first two inputs.
  std::vector<Json> columns(3);
  for (std::size_t i = 0; i < pairs; ++i) {
    columns[0].push_back(edges[i % edges.size()]);
    columns[1].push_back(edges[i / edges.size()]);
    columns[2].push_back(edges[i * 7 / 3 % edges.size()]);
  }
  Cases cases;
  for (const Formula& each : formulas(dtype)) {
    if (each.domain != Domain::any && !is_float(dtype)) continue;
    const auto reference = [function = each.function](const Vectors& x) {
      return Vectors{tabulate(std::ssize(x[0]), [&](Index i) {
        return function(x[0][i], x[1 % x.size()][i], x.back()[i]);
      })};
    };
    const Dims shape = {1003};
    const Json input = each.domain == Domain::positive ? between(dtype, shape, 0.25, 3)
                       : each.domain == Domain::unit   ? between(dtype, shape, 0.05, 0.95)
                                                       : some(dtype, shape);
    cases.push_back({each.op, std::vector(each.arity, input), each.attrs, reference});
    if (!is_float(dtype)) continue;
    cases.push_back({each.op, {}, each.attrs, reference, 1, false});
    for (std::size_t i = 0; i < each.arity; ++i)
      cases.back().inputs.push_back(listed(dtype, columns[i]));
  }
  return cases;
}

}  // namespace kiln::tool::conformance
