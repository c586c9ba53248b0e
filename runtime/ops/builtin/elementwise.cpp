// The elementwise operators. Most are one row, which names a functor and its gradient's.

#include "runtime/ops/elementwise.h"

#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/scalar.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/table.h"

namespace kiln::ops {
namespace {

using enum Typing;

AttributeRule number(std::string_view name, Attribute fallback) {
  return {name, Type::number, std::move(fallback)};
}
AttributeRule optional_number(std::string_view name) { return {name, Type::number}; }

Operator named(std::string_view name, Operator op) {
  op.name = name;
  return op;
}

/// Lets `step` check or change the call first.
Operator after(const std::function<void(Call&)>& step, Operator op) {
  op.lower = [step, lower = op.lower](Call& call) {
    step(call);
    return lower(call);
  };
  return op;
}

/// For an operator that leaves integers as they are.
Operator floats_only(Operator op) {
  op.lower = [lower = op.lower](Call& call) {
    const Value x = call.tensor(0);
    return is_float(call.dtype(x)) ? lower(call) : Values{x};
  };
  return op;
}

/// For an operator that cannot stay in bool.
void widen_bool(Call& call) {
  const Value x = call.tensor(0);
  if (call.dtype(x) == DType::boolean) call.arguments[0] = call.graph.cast(x, DType::int64);
}

/// A bound beyond an integer dtype's range bounds nothing, so it moves to the range's end.
void saturate_bounds(Call& call) {
  const DType dtype = call.dtype(call.tensor(0));
  for (auto& [name, attribute] : call.attributes) {
    const Scalar& bound = call.number(name);
    if (kind_of(dtype) == Kind::integer && kind_of(bound) == Kind::integer && !fits(bound, dtype)) {
      attribute = to_double(bound) < 0 ? lowest(dtype) : highest(dtype);
    }
  }
}

void check_relu_n(Call& call) {
  require(call.real("n") > 0, "n > 0");
  saturate_bounds(call);
}

void check_hard_tanh(Call& call) {
  require(call.real("min") <= call.real("max"), "min <= max");
  saturate_bounds(call);
}

void check_logit(Call& call) {
  require(!call.has("eps") || (call.real("eps") > 0 && call.real("eps") < 0.5), "0 < eps < 0.5");
}

void check_soft_shrink(Call& call) { require(call.real("lambda") >= 0, "lambda >= 0"); }
void check_softplus(Call& call) { require(call.real("beta") != 0, "a beta other than 0"); }

Values lower_clip(Call& call) {
  saturate_bounds(call);
  if (call.attributes.empty()) return {call.tensor(0)};
  const char* functor = !call.has("max") ? "maximum" : !call.has("min") ? "minimum" : "clip";
  return apply_to_all(call, selection(functor), promoted);
}

Values lower_gelu(Call& call) {
  const std::string form = call.word("approximate") == "tanh" ? "gelu_tanh" : "gelu";
  return apply_to_all(call, activation(is_half(call.floating_type()) ? form + "_of_half" : form),
                      floating);
}

Operator silu_operator() {
  Operator op = unary(activation("silu"), floating, "x * sigmoid(x)");
  op.lower = [](Call& call) {
    const char* functor = is_half(call.floating_type()) ? "silu_of_half" : "silu";
    return apply_to_all(call, activation(functor), floating);
  };
  return op;
}

Values lower_cast(Call& call) {
  const DType dtype = call.dtype();
  // A bare float keeps all its digits until the cast.
  const auto* bare = std::get_if<Bare>(&call.arguments.front());
  const bool is_real = bare != nullptr && kind_of(bare->number) == Kind::floating;
  return {call.graph.cast(is_real ? value_of(call.graph, *bare, DType::float64) : call.tensor(0),
                          dtype)};
}

Values lower_where(Call& call) {
  const DType dtype = result_type(call.graph, {call.arguments[1], call.arguments[2]});
  const auto operand = [&](std::size_t i, DType as) {
    return value_of(call.graph, call.arguments[i], compute_type(as));
  };
  return {call.graph.apply(logic("where"), dtype,
                           {operand(0, DType::boolean), operand(1, dtype), operand(2, dtype)},
                           {DType::boolean, dtype, dtype})};
}

/// Combines the inputs from left to right, all in one dtype.
Expr fold(Call& call, const Functor& functor, DType dtype, bool wraps) {
  Value result = value_of(call.graph, call.arguments[0], dtype, wraps);
  for (const Argument& next : std::span(call.arguments).subspan(1))
    result = apply_as(call.graph, functor, dtype, {result, next}, wraps);
  return Expr(call.graph, result).as(dtype);
}

Lowering folding(const Functor& functor, Typing typing) {
  return [=](Call& call) {
    const DType dtype = result_type(call.graph, call.arguments);
    return Values{fold(call, functor, compute_type(dtype), typing == wrapping).as(dtype).value()};
  };
}

Values lower_mean_n(Call& call) {
  const DType dtype = call.floating_type();
  const Expr sum = fold(call, arithmetic("add"), compute_type(dtype), false);
  return {(sum / call.arguments.size()).as(dtype).value()};
}

using Gradients = std::vector<Expr>;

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

Gradient remainder_gradient(const Functor& by_b) {
  return {[=](Backward& b) { return Gradients{b.g, apply_to_all(b, by_b)}; }};
}

Gradients where_gradient(Backward& b) {
  const Expr condition = b.call.input(0, DType::boolean);
  const Expr zero = b.g.constant(0);
  return {zero, condition.choose(b.g, 0), condition.choose(zero, b.g)};
}

/// An output at a bound may have come from beyond it, so from_output leaves the bounds out.
Gradients clip_gradient(Backward& b) {
  const auto bound = [&](std::string_view name, double absent) {
    return b.call.has(name) ? b.call.number(name) : absent;
  };
  return {b.g.map(activation_gradient(b.from_output ? "hard_tanh_backward" : "clip_backward"),
                  {b.input(0), bound("min", -HUGE_VAL), bound("max", HUGE_VAL)})};
}

Gradients gelu_gradient(Backward& b) {
  const bool is_tanh = b.call.word("approximate") == "tanh";
  return {apply_to_all(b, activation_gradient(is_tanh ? "gelu_tanh_backward" : "gelu_backward"))};
}

/// As in Caffe2, each input that ties for the result gets the whole.
Gradient extreme_gradient(const Functor& extreme) {
  return {[=](Backward& b) {
    const Expr result = fold(b.call, extreme, b.g.dtype(), false);
    Gradients gradients;
    for (std::size_t i = 0; i < b.call.arguments.size(); ++i)
      gradients.push_back(b.input(i).test(logic("equal"), result).choose(b.g, 0));
    return gradients;
  }};
}

// clang-format off
void add_binary(Table& table) {
  using namespace samples;
  constexpr ErrorBound in_own_dtype(0, "against NumPy in the same dtype");
  table.group = Group::binary;
  table.add(binary(arithmetic("add"), wrapping, "a + b")).error(0.5)
      .backward({[](Backward& b) { return Gradients{b.g, b.g}; }}).linear();
  table.add(binary(arithmetic("subtract"), wrapping, "a - b")).takes(Accepts::numbers).error(0.5)
      .backward({[](Backward& b) { return Gradients{b.g, -b.g}; }}).linear();
  table.add(binary(arithmetic("multiply"), wrapping, "a * b")).error(0.5)
      .backward(from_inputs(gradient("multiply_by_a"), gradient("multiply_by_b")));
  table.add(binary(quotient("divide"), floating, "a / b, in floating point")).error(0.5)
      .backward(from_inputs(gradient("divide_by_a"), gradient("divide_by_b")));
  table.add(binary(division("floor_divide"), promoted, "a / b, rounded down")).takes(Accepts::numbers).error(in_own_dtype);
  table.add(binary(division("trunc_divide"), promoted, "a / b, rounded toward zero")).takes(Accepts::numbers).error(in_own_dtype);
  table.add(binary(division("remainder"), promoted, "What floor_divide leaves; has the sign of b")).takes(Accepts::numbers).error(0.5)
      .backward(remainder_gradient(gradient("remainder_by_b")));
  table.add(binary(division("fmod"), promoted, "What trunc_divide leaves; has the sign of a")).takes(Accepts::numbers)
      .backward(remainder_gradient(gradient("fmod_by_b")));
  table.add(binary(quotient("pow"), promoted, "a to the power b")).takes(Accepts::numbers).error(4)
      .backward(from_inputs(gradient("pow_by_a"), gradient("pow_by_b"))).sample({fractions, elements});
  table.add(binary(selection("maximum"), promoted, "The larger; NaN if either is"))
      .backward(from_inputs(gradient("maximum_by_a"), gradient("maximum_by_b")));
  table.add(binary(selection("minimum"), promoted, "The smaller; NaN if either is"))
      .backward(from_inputs(gradient("maximum_by_b"), gradient("maximum_by_a")));
  table.add(binary(selection("fmax"), promoted, "The larger, passing over NaN"))
      .backward(from_inputs(gradient("fmax_by_a"), gradient("fmax_by_b")));
  table.add(binary(selection("fmin"), promoted, "The smaller, passing over NaN"))
      .backward(from_inputs(gradient("fmin_by_a"), gradient("fmin_by_b")));
  table.add(binary(jumping(selection("heaviside")), promoted, "0 where a < 0, b where a = 0, 1 where a > 0"));
  table.add(binary(elementary("atan2"), floating, "The angle of the point (b, a)")).error(3)
      .backward(from_inputs(gradient("atan2_by_a"), gradient("atan2_by_b")));
}

void add_logic(Table& table) {
  using namespace samples;
  constexpr SampleInput words{"int32", {matrix_size}};
  table.group = Group::logic;
  table.add(binary(logic("equal"), comparison, "a == b"));
  table.add(binary(logic("not_equal"), comparison, "a != b"));
  table.add(binary(logic("less"), comparison, "a < b"));
  table.add(binary(logic("less_equal"), comparison, "a <= b"));
  table.add(binary(logic("greater"), comparison, "a > b"));
  table.add(binary(logic("greater_equal"), comparison, "a >= b"));
  table.add(binary(logic("logical_and"), logical, "Both are non-zero"));
  table.add(binary(logic("logical_or"), logical, "Either is non-zero"));
  table.add(binary(logic("logical_xor"), logical, "Exactly one is non-zero"));
  table.add(unary(logic("logical_not"), logical, "x is zero"));
  table.add(binary(logic("bitwise_and"), wrapping, "The bits set in both")).takes(Accepts::bits).sample({words, words});
  table.add(binary(logic("bitwise_or"), wrapping, "The bits set in either")).takes(Accepts::bits).sample({words, words});
  table.add(binary(logic("bitwise_xor"), wrapping, "The bits set in exactly one")).takes(Accepts::bits).sample({words, words});
  constexpr SampleInput counts = uniform({matrix_size}, 0, 31, "int32");
  table.add(binary(logic("left_shift"), promoted, "a's bits, b places up; 0 if b is negative or not below the width"))
      .takes(Accepts::integers).sample({words, counts});
  table.add(binary(logic("right_shift"), promoted, "a's bits, b places down, with its sign; only the sign if b is negative or not below the width"))
      .takes(Accepts::integers).sample({words, counts});
  table.add(unary(logic("bitwise_not"), wrapping, "Every bit flipped")).takes(Accepts::bits).sample({words});
  table.add(unary(logic("isnan"), comparison, "x is NaN"));
  table.add(unary(logic("isinf"), comparison, "x is infinite"));
  table.add(unary(logic("isfinite"), comparison, "x is neither infinite nor NaN"));
  table.add("where", "a where the condition is non-zero, else b", {"condition", "a", "b"}, {}, lower_where)
      .backward({where_gradient}).linear().takes_float8().sample({{"bool", {element_count}}, elements, elements});
}

void add_unary(Table& table) {
  using namespace samples;
  table.group = Group::unary;
  table.add(unary(arithmetic("abs"), promoted, "The absolute value")).backward(from_input(gradient("abs_backward")), 0);
  table.add(unary(arithmetic("negative"), promoted, "-x")).takes(Accepts::numbers)
      .backward({[](Backward& b) { return Gradients{-b.g}; }}, 0).linear();
  table.add(unary(jumping(arithmetic("sign")), promoted, "-1, 0 or 1"));
  table.add(floats_only(unary(rounding("ceil"), promoted, "Rounded up")));
  table.add(floats_only(unary(rounding("floor"), promoted, "Rounded down")));
  table.add(floats_only(unary(rounding("round"), promoted, "Rounded to nearest, halves to even")));
  table.add(floats_only(unary(rounding("trunc"), promoted, "Rounded toward zero")));
  table.add(after(widen_bool, unary(arithmetic("square"), promoted, "x * x"))).error(0.5)
      .backward(from_input(gradient("square_backward")), 1);
  table.add(after(widen_bool, unary(arithmetic("cube"), promoted, "x * x * x"))).error(2)
      .backward(from_input(gradient("cube_backward")), 4);
  table.add(unary(elementary("sqrt"), floating, "The square root")).error(0.5)
      .backward(from_either(gradient("sqrt_backward"), gradient("sqrt_from_output")), 4).sample({fractions});
  table.add(unary(elementary("rsqrt"), floating, "1 / sqrt(x)")).error(2)
      .backward(from_either(gradient("rsqrt_backward"), gradient("rsqrt_from_output")), 12).sample({fractions});
  table.add(unary(quotient("reciprocal"), floating, "1 / x")).error(0.5)
      .backward(from_either(gradient("reciprocal_backward"), gradient("reciprocal_from_output")), 4);
  table.add(unary(elementary("exp"), floating, "e to the power x")).error(2)
      .backward(from_either(gradient("exp_backward"), gradient("exp_from_output")), 4);
  table.add(unary(elementary("expm1"), floating, "exp(x) - 1")).error(2).backward(from_input(gradient("exp_backward")), 4);
  table.add(unary(elementary("log"), floating, "The natural logarithm")).error(2)
      .backward(from_input(gradient("log_backward")), 1).sample({fractions});
  table.add(unary(elementary("log1p"), floating, "log(1 + x)")).error(2)
      .backward(from_input(gradient("log1p_backward")), 4).sample({fractions});
  table.add(unary(elementary("sin"), floating, "The sine")).error(2).backward(from_input(gradient("sin_backward")), 4);
  table.add(unary(elementary("cos"), floating, "The cosine")).error(2).backward(from_input(gradient("cos_backward")), 4);
  table.add(unary(elementary("tan"), floating, "The tangent")).error(4).backward(from_input(gradient("tan_backward")), 12);
  table.add(unary(elementary("sinh"), floating, "The hyperbolic sine")).error(4).backward(from_input(gradient("sinh_backward")), 6);
  table.add(unary(elementary("cosh"), floating, "The hyperbolic cosine")).error(3).backward(from_input(gradient("cosh_backward")), 6);
  table.add(unary(elementary("tanh"), floating, "The hyperbolic tangent")).error(3)
      .backward(from_either(gradient("tanh_backward"), gradient("tanh_from_output")), 12);
  table.add(unary(elementary("erf"), floating, "The error function")).error(3)
      .backward(from_input(gradient("erf_backward")), {6, "plus x * x epsilons of the result"});
  table.add(unary(elementary("erfc"), floating, "1 - erf(x)")).error(6);
  table.add(unary(elementary("exp2"), floating, "2 to the power x")).error(2);
  table.add(unary(elementary("log2"), floating, "The logarithm to the base 2")).error(2).sample({fractions});
  table.add(unary(elementary("log10"), floating, "The logarithm to the base 10")).error(3).sample({fractions});
  table.add(unary(elementary("asin"), floating, "The inverse sine")).error(3).sample({fractions});
  table.add(unary(elementary("acos"), floating, "The inverse cosine")).error(3).sample({fractions});
  table.add(unary(elementary("atan"), floating, "The inverse tangent")).error(3);
  table.add(unary(elementary("asinh"), floating, "The inverse hyperbolic sine")).error(4);
  table.add(unary(elementary("acosh"), floating, "The inverse hyperbolic cosine")).error(4).sample({uniform({matrix_size}, 1, 4)});
  table.add(unary(elementary("atanh"), floating, "The inverse hyperbolic tangent")).error(4).sample({fractions});

  table.add("cast", "x in another dtype; floats truncate and saturate to integers", {"x"}, {required("dtype", Type::dtype)}, lower_cast)
      .error({0, "against the nearest value of the dtype"}).takes_float8().sample({elements}, {{"dtype", "float16"}});
  table.add("clip", "x held within [min, max]", {"x"}, {optional_number("min"), optional_number("max")}, lower_clip)
      .backward({clip_gradient, "result"}, 0).sample({elements}, {{"min", -1}, {"max", 1}});
  table.add(named("scale", unary(arithmetic("multiply"), wrapping, "x * scale", {number("scale", 1)}))).error(0.5)
      .backward({[](Backward& b) { return Gradients{b.g * b.call.number("scale")}; }}, 1).linear().sample({elements}, {{"scale", 3}});
  table.add(after(check_logit, unary(elementary("logit"), floating, "log(x / (1 - x)), with x held within [eps, 1 - eps]",
                                     {optional_number("eps")}))).error(4)
      .backward(from_input(gradient("logit_backward")), 4).sample({fractions});
  table.add(floats_only(unary(selection("replace_nan"), promoted, "value where x is NaN, else x", {number("value", 0)})));
  table.add(unary(jumping(selection("stump")), promoted, "low where x <= threshold, else high",
                  {number("threshold", 0), number("low", 0), number("high", 0)}))
      .sample({elements}, {{"low", -1}, {"high", 1}});
}

void add_activations(Table& table) {
  using namespace samples;
  const auto slope = activation_gradient;
  // These slopes cross zero at a negative x, where no relative bound can hold.
  constexpr ErrorBound crosses_zero(12, "plus 1 epsilon of g where x < 0");
  constexpr ErrorBound underflows(6, "plus x times the smallest positive float");
  table.group = Group::activations;
  table.add(unary(selection("relu"), promoted, "max(x, 0)")).backward(from_either(slope("relu_backward"), slope("relu_backward")), 0);
  table.add(after(check_relu_n, unary(selection("relu_n"), promoted, "x held within [0, n]", {number("n", 6)})))
      .backward(from_either(slope("relu_n_backward"), slope("relu_n_backward")), 0);
  table.add(unary(activation("leaky_relu"), floating, "x where x > 0, else alpha * x", {number("alpha", 0.01)})).error(0.5)
      .backward(unless_negative("alpha", from_either(slope("leaky_relu_backward"), slope("leaky_relu_backward"))), 1);
  table.add(named("prelu", binary(activation("leaky_relu"), promoted, "a where a > 0, else b * a"))).takes(Accepts::numbers).error(0.5)
      .backward(from_inputs(slope("leaky_relu_backward"), slope("prelu_by_b"))).sample({images, normal({side, 1, 1})});
  table.add(unary(activation("elu"), floating, "x where x > 0, else alpha * expm1(x)", {number("alpha", 1)})).error(3)
      .backward(unless_negative("alpha", from_either(slope("elu_backward"), slope("elu_from_output"))), 4);
  table.add(unary(activation("selu"), floating, "scale * elu(x, alpha)",
                  {number("alpha", 1.6732632423543772), number("scale", 1.0507009873554805)})).error(6)
      .backward(unless_negative("alpha", from_either(slope("selu_backward"), slope("selu_from_output"))), 6);
  table.add("gelu", "x times the normal distribution function of x", {"x"},
            {{.name = "approximate", .type = Type::word, .fallback = "none", .choices = {"none", "tanh"}}}, lower_gelu)
      .error({8, "plus 0.25 epsilons where x < -1"}).backward({gelu_gradient}, crosses_zero)
      .sample({elements}).sample({elements}, {{"approximate", "tanh"}});
  table.add(unary(activation("sigmoid"), floating, "1 / (1 + exp(-x))")).error(4)
      .backward(from_either(slope("sigmoid_backward"), slope("sigmoid_from_output")), 12);
  table.add(unary(activation("log_sigmoid"), floating, "log(sigmoid(x))")).error(4).backward(from_input(slope("log_sigmoid_backward")), 6);
  table.add(unary(activation("hard_sigmoid"), floating, "alpha * x + beta, held within [0, 1]",
                  {number("alpha", 1.0 / 6), number("beta", 0.5)})).error(2)
      .backward(from_either(slope("hard_sigmoid_backward"), slope("hard_sigmoid_from_output")), 1);
  table.add(unary(activation("hard_swish"), floating, "x * hard_sigmoid(x)")).error(3).backward(from_input(slope("hard_swish_backward")), 4);
  table.add(named("hard_tanh", after(check_hard_tanh, unary(selection("clip"), promoted, "x held within [min, max]",
                                                            {number("min", -1), number("max", 1)}))))
      .backward(from_either(slope("hard_tanh_backward"), slope("hard_tanh_backward")), 0);
  table.add(unary(jumping(activation("hard_shrink")), floating, "0 where abs(x) <= lambda, else x", {number("lambda", 0.5)}))
      .backward(from_input(slope("shrink_backward")), 0);
  table.add(after(check_soft_shrink, unary(activation("soft_shrink"), floating, "x moved toward 0 by up to lambda",
                                           {number("lambda", 0.5)}))).error(0.5)
      .backward(from_input(slope("shrink_backward")), 0);
  table.add(silu_operator()).error(underflows).backward(from_input(slope("silu_backward")), crosses_zero);
  table.add(unary(activation("mish"), floating, "x * tanh(softplus(x))")).error(underflows)
      .backward(from_input(slope("mish_backward")), crosses_zero);
  table.add(after(check_softplus, unary(activation("softplus"), floating, "log1p(exp(beta * x)) / beta, or x where beta * x > threshold",
                                        {number("beta", 1), number("threshold", 20)}))).error(4)
      .backward(from_either(slope("softplus_backward"), slope("softplus_from_output")), 6);
  table.add(unary(activation("softsign"), floating, "x / (1 + abs(x))")).error(2).backward(from_input(slope("softsign_backward")), 6);
  table.add(unary(jumping(selection("threshold")), promoted, "value where x <= threshold, else x",
                  {required("threshold", Type::number), required("value", Type::number)}))
      .backward(from_input(slope("threshold_backward")), 0).sample({elements}, {{"threshold", 0}, {"value", 1}});
}

void add_variadic(Table& table) {
  const auto three = {samples::elements, samples::elements, samples::elements};
  constexpr ErrorBound in_turn(0, "against adding from left to right");
  table.group = Group::variadic;
  table.add("add_n", "The inputs' sum", {"x..."}, {}, folding(arithmetic("add"), wrapping)).error(in_turn)
      .backward({[](Backward& b) { return Gradients(b.call.arguments.size(), b.g); }}).linear().sample(three);
  table.add("mean_n", "The inputs' mean", {"x..."}, {}, lower_mean_n).error(in_turn)
      .backward({[](Backward& b) { return Gradients(b.call.arguments.size(), b.g / b.call.arguments.size()); }}).linear().sample(three);
  table.add("maximum_n", "The largest of the inputs", {"x..."}, {}, folding(selection("maximum"), promoted))
      .backward(extreme_gradient(selection("maximum"))).sample(three);
  table.add("minimum_n", "The smallest of the inputs", {"x..."}, {}, folding(selection("minimum"), promoted))
      .backward(extreme_gradient(selection("minimum"))).sample(three);
}
// clang-format on

}  // namespace

void add_elementwise_rows(Table& table) {
  add_binary(table);
  add_logic(table);
  add_unary(table);
  add_activations(table);
  add_variadic(table);
}

}  // namespace kiln::ops
