#include "runtime/ops/operator.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/core/scalar.h"
#include "runtime/core/text.h"
#include "runtime/ops/formula/typing.h"

namespace kiln::ops {
namespace {

void check_arity(const Operator& op, std::size_t given) {
  const auto least = static_cast<std::size_t>(
      std::ranges::count_if(op.inputs, [](auto name) { return !name.ends_with('?'); }));
  const bool repeats = !op.inputs.empty() && op.inputs.back().ends_with("...");
  if (given < least || (!repeats && given > op.inputs.size())) {
    reject("it takes the inputs ({}), and was given {}", join(op.inputs), given);
  }
  if (given > limits::operands)
    fail(ErrorKind::limit, "{} inputs are past the limit of {}", given, limits::operands);
}

void refuse_float8(const Call& call) {
  for (const Argument& argument : call.arguments) {
    const auto* value = std::get_if<Value>(&argument);
    if (value != nullptr && is_float8(call.dtype(*value)))
      reject("it does not take {}, which is for storage; cast it to a wider float first",
             name_of(call.dtype(*value)));
  }
  if (call.has("dtype") && is_float8(call.dtype()))
    reject("it does not make {}, which is for storage; make a wider float, and cast that",
           name_of(call.dtype()));
}

/// One form for each meaning: 2.0 is 2, and a lone axis is a list of one.
std::optional<Attribute> canonical(const AttributeRule& rule, const Attribute& given) {
  if (const auto* word = std::get_if<std::string>(&given.value())) {
    if (rule.type == Type::dtype) return parse_dtype(*word);
    if (rule.type == Type::text) return given;
    if (rule.type != Type::word) return std::nullopt;
    if (std::ranges::count(rule.choices, lower_case(*word)) == 0)
      reject_unknown("choice", *word, rule.choices);
    return lower_case(*word);
  }
  const auto* number = std::get_if<Scalar>(&given.value());
  if (number == nullptr) return rule.type == Type::list ? std::optional(given) : std::nullopt;
  if (rule.type == Type::flag && fits(*number, DType::boolean)) return to_double(*number) != 0;
  if (kind_of(*number) == Kind::boolean)
    return rule.type == Type::element ? std::optional(given) : std::nullopt;
  if (rule.type == Type::number || rule.type == Type::element) {
    const bool negative_zero = to_double(*number) == 0 && std::signbit(to_double(*number));
    return negative_zero ? *number : as_integer(*number).value_or(*number);
  }
  if (!fits(*number, DType::int64)) return std::nullopt;
  const auto integer = static_cast<std::int64_t>(encode(*number, DType::int64));
  if (rule.type == Type::integer) return integer;
  if (rule.type == Type::list) return Dims{integer};
  return std::nullopt;
}

}  // namespace

std::string_view name_of(AttributeRule::Type type) {
  switch (type) {
    case Type::number: return "a number";
    case Type::element: return "a number, true or false";
    case Type::integer: return "an integer";
    case Type::flag: return "true or false";
    case Type::list: return "a list of integers";
    case Type::dtype: return "a dtype";
    case Type::text: return "a string";
    case Type::word: break;
  }
  return "a word";
}

std::string_view name_of(Group group) {
  constexpr std::array names = {
      "binary",   "logic",        "unary", "activations", "variadic",   "views",         "pieces",
      "indexing", "segments",     "fills", "random",      "reductions", "normalisation", "metrics",
      "windows",  "contractions", "order", "sparse",      "custom",     "user"};
  static_assert(names.size() == static_cast<std::size_t>(Group::user) + 1);
  return names.at(static_cast<std::size_t>(group));
}

bool accepts(const Operator& op, DType dtype) {
  if (!op.only.empty()) return std::ranges::count(op.only, dtype) > 0;
  if (is_float8(dtype)) return op.takes_float8;
  switch (op.accepts) {
    case Accepts::numbers: return dtype != DType::boolean;
    case Accepts::bits: return !is_float(dtype);
    case Accepts::integers: return kind_of(dtype) == Kind::integer;
    case Accepts::floats: return is_float(dtype);
    case Accepts::all: break;
  }
  return true;
}

std::vector<Sample> samples_of(const Operator& op) {
  if (op.forward == nullptr) return op.samples;
  std::vector<Sample> calls = op.forward->samples;
  for (Sample& call : calls) {
    const SampleInput g = call.g.value_or(samples::normal(call.inputs.at(0).shape));
    call.inputs.insert(call.inputs.begin(), g);
  }
  return calls;
}

void require(bool holds, std::string_view condition) {
  if (!holds) reject("it needs {}", condition);
}

Call::Call(const Operator& op, ir::Graph& graph, std::vector<Argument> arguments,
           const Attributes& given)
    : op(op), graph(graph), arguments(std::move(arguments)) {
  check_arity(op, this->arguments.size());
  std::vector<std::string_view> names;
  for (const AttributeRule& rule : op.attributes) names.push_back(rule.name);
  for (const auto& attribute : given) {
    if (std::ranges::count(names, attribute.first) == 0)
      reject_unknown("attribute", attribute.first, names);
  }
  for (const AttributeRule& rule : op.attributes) {
    std::optional<Attribute> value = rule.fallback;
    if (const auto found = given.find(rule.name); found != given.end()) {
      value = at_place(rule.name, [&] { return canonical(rule, found->second); });
      if (!value) reject("the attribute '{}' must be {}", rule.name, name_of(rule.type));
    }
    if (value) attributes.emplace(rule.name, std::move(*value));
    if (!value && rule.required) reject("it needs the attribute '{}'", rule.name);
  }
  if (!op.takes_float8) refuse_float8(*this);
}

double Call::real(std::string_view attribute) const { return to_double(number(attribute)); }

std::int64_t Call::extent(std::string_view attribute) const {
  require(integer(attribute) >= 0, fmt::format("{} >= 0", attribute));
  return integer(attribute);
}

Dims Call::axes_or_all(Value value) const {
  const std::size_t rank = shape(value).size();
  return has("axes") ? resolve_axes(list("axes"), rank) : axes_from(0, rank);
}

std::size_t Call::axis_of(Value value) const {
  return resolve_axis(integer("axis"), shape(value).size());
}

Value Call::tensor(std::size_t argument) {
  const auto* bare = std::get_if<Bare>(&arguments[argument]);
  if (bare == nullptr) return std::get<Value>(arguments[argument]);
  return value_of(graph, *bare, default_dtype(kind_of(bare->number)));
}

Expr Call::integers(std::size_t argument) {
  const Expr given = input(argument);
  if (kind_of(given.dtype()) == Kind::integer) return given;
  // An empty list in JSON has no dtype to go by.
  if (given.size() == 0) return given.as(DType::int64);
  const std::string_view name = op.inputs[argument];
  reject("the {} must be integers, not {}", name.substr(0, name.find('?')), name_of(given.dtype()));
}

DType Call::floating_type(std::size_t count) const {
  const auto end =
      arguments.begin() + static_cast<std::ptrdiff_t>(std::min(count, arguments.size()));
  return as_float(result_type(graph, {arguments.begin(), end}));
}

}  // namespace kiln::ops
