// The gradients of the elementwise operators. Most are one functor and one row of the table.

#include <cmath>
#include <map>

#include "runtime/ops/functors.h"
#include "runtime/ops/gradient.h"

namespace kiln::ops {
namespace {

using Gradients = std::vector<Expr>;

/// The functor of g, the inputs, and the number attributes that are set.
Expr of_all(const Backward& b, const Functor& functor) {
  std::vector<Term> terms(b.call.arguments.begin(), b.call.arguments.end());
  for (const AttributeRule& rule : b.call.op.attributes) {
    if (rule.type == Type::number && b.call.has(rule.name))
      terms.emplace_back(b.call.number(rule.name));
  }
  return b.g.map(functor, terms);
}

/// A functor for each input.
Gradient each(const std::vector<Functor>& functors) {
  return {[=](Backward& b) {
    Gradients gradients;
    for (const Functor& functor : functors) gradients.push_back(of_all(b, functor));
    return gradients;
  }};
}

Gradient either(const Functor& from_input, const Functor& from_output) {
  return {
      [=](Backward& b) { return Gradients{of_all(b, b.from_output ? from_output : from_input)}; },
      "result"};
}

/// Where the output cannot tell two inputs apart.
Gradient unless_negative(std::string_view attribute, Gradient gradient) {
  gradient.rule = [attribute, rule = gradient.rule](Backward& b) {
    require(!b.from_output ||
                (b.call.real(attribute) >= 0 && (!b.call.has("scale") || b.call.real("scale") > 0)),
            "a result with the sign of x for from_output");
    return rule(b);
  };
  return gradient;
}

Gradient of_remainder(const Functor& by_b) {
  return {[=](Backward& b) { return Gradients{b.g, of_all(b, by_b)}; }};
}

Gradients of_where(Backward& b) {
  const Expr condition = b.call.input(0, DType::boolean);
  const Expr zero = b.g.constant(0);
  return {zero, condition.choose(b.g, 0), condition.choose(zero, b.g)};
}

/// An output at a bound may have come from beyond it, so from_output leaves the bounds out.
Gradients of_clip(Backward& b) {
  const auto bound = [&](std::string_view name, double absent) {
    return b.call.has(name) ? b.call.number(name) : absent;
  };
  return {b.g.map(activation_gradient(b.from_output ? "hard_tanh_backward" : "clip_backward"),
                  {b.input(0), bound("min", -HUGE_VAL), bound("max", HUGE_VAL)})};
}

Gradients of_gelu(Backward& b) {
  return {of_all(b, activation_gradient(b.call.word("approximate") == "tanh" ? "gelu_tanh_backward"
                                                                             : "gelu_backward"))};
}

/// As in Caffe2, each input that ties for the result gets the whole.
Gradients of_extreme(Backward& b) {
  Gradients gradients;
  for (std::size_t i = 0; i < b.call.arguments.size(); ++i)
    gradients.push_back(b.input(i).test(logic("equal"), b.output()).choose(b.g, 0));
  return gradients;
}

std::map<std::string, Gradient, std::less<>> gradient_table() {
  const auto kinked = activation_gradient;
  // clang-format off
  std::map<std::string, Gradient, std::less<>> table = {
      {"add", {[](Backward& b) { return Gradients{b.g, b.g}; }}},
      {"subtract", {[](Backward& b) { return Gradients{b.g, -b.g}; }}},
      {"negative", {[](Backward& b) { return Gradients{-b.g}; }}},
      {"scale", {[](Backward& b) { return Gradients{b.g * b.call.number("scale")}; }}},
      {"remainder", of_remainder(gradient("remainder_by_b"))},
      {"fmod", of_remainder(gradient("fmod_by_b"))},
      {"minimum", each({gradient("maximum_by_b"), gradient("maximum_by_a")})},
      {"prelu", each({kinked("leaky_relu_backward"), kinked("prelu_by_b")})},
      {"where", {of_where}},
      {"expm1", each({gradient("exp_backward")})},
      {"clip", {of_clip, "result"}},
      {"gelu", {of_gelu}},
      {"hard_shrink", each({kinked("shrink_backward")})},
      {"soft_shrink", each({kinked("shrink_backward")})},
      {"leaky_relu", unless_negative("alpha", either(kinked("leaky_relu_backward"), kinked("leaky_relu_backward")))},
      {"elu", unless_negative("alpha", either(kinked("elu_backward"), kinked("elu_from_output")))},
      {"selu", unless_negative("alpha", either(kinked("selu_backward"), kinked("selu_from_output")))},
      {"add_n", {[](Backward& b) { return Gradients(b.call.arguments.size(), b.g); }}},
      {"mean_n", {[](Backward& b) { return Gradients(b.call.arguments.size(), b.g / b.call.arguments.size()); }}},
      {"maximum_n", {of_extreme}},
      {"minimum_n", {of_extreme}},
  };
  // clang-format on
  for (const std::string name : {"multiply", "divide", "pow", "maximum", "fmax", "fmin", "atan2"})
    table[name] = each({gradient(name + "_by_a"), gradient(name + "_by_b")});
  for (const std::string name : {"abs", "square", "cube", "log", "log1p", "sin", "cos", "tan",
                                 "sinh", "cosh", "erf", "logit"})
    table[name] = each({gradient(name + "_backward")});
  for (const std::string name : {"sqrt", "rsqrt", "reciprocal", "exp", "tanh"})
    table[name] = either(gradient(name + "_backward"), gradient(name + "_from_output"));
  for (const std::string name :
       {"log_sigmoid", "hard_swish", "silu", "mish", "softsign", "threshold"})
    table[name] = each({kinked(name + "_backward")});
  for (const std::string name : {"sigmoid", "hard_sigmoid", "softplus"})
    table[name] = either(kinked(name + "_backward"), kinked(name + "_from_output"));
  for (const std::string name : {"relu", "relu_n", "hard_tanh"})
    table[name] = either(kinked(name + "_backward"), kinked(name + "_backward"));
  return table;
}

}  // namespace

Gradient elementwise_gradient(std::string_view name) {
  static const auto table = gradient_table();
  const auto found = table.find(name);
  return found != table.end() ? found->second : Gradient();
}

}  // namespace kiln::ops
