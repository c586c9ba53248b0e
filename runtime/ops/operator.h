// An operator's row in the registry, and what an operator sees while it lowers a call to the graph.
#pragma once

#include <kiln/operand.h>

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/ops/formula/formula.h"
#include "runtime/ops/sample.h"

namespace kiln::ops {

struct AttributeRule {
  /// An `element` is a number, true or false.
  enum class Type { number, element, integer, flag, list, dtype, word, text };

  std::string_view name;
  Type type;
  std::optional<Attribute> fallback{};
  bool required = false;
  /// For a word.
  std::vector<std::string_view> choices{};
};

using Type = AttributeRule::Type;

inline AttributeRule required(std::string_view name, Type type) {
  return {.name = name, .type = type, .required = true};
}

std::string_view name_of(Type type);

/// Where there is no target yet.
constexpr int usual_wave_size = 32;

struct Call;
struct Backward;

/// The dtypes that an operator takes. `bits` are the integers and bool.
enum class Accepts { all, numbers, bits, integers, floats };

/// In the order of the reference page.
enum class Group {
  binary,
  logic,
  unary,
  activations,
  variadic,
  views,
  pieces,
  indexing,
  segments,
  fills,
  random,
  reductions,
  normalisation,
  metrics,
  windows,
  contractions,
  order,
  sparse,
  custom,
  user
};

std::string_view name_of(Group group);

/// How far a float result may be from the true one. The default is exact.
struct ErrorBound {
  constexpr ErrorBound(double ulps = 0, std::string_view note = {}) : ulps(ulps), note(note) {}

  /// Units in the last place of float32 or float64.
  double ulps;
  /// Any further error, or what the result is measured against. It reads on from the number.
  std::string_view note;
};

/// The bound of a gradient that the tests know only by finite differences.
constexpr ErrorBound by_differences(1, "against finite differences");

/// How to make an operator's _backward.
struct Gradient {
  /// Gives the gradient for each input, up to the last that can have one. It may be in any shape
  /// that the input was broadcast to.
  std::function<std::vector<Expr>(Backward&)> rule{};
  /// What from_output=true takes in place of x, if it is offered.
  std::string_view output{};
  /// A forward output that may follow the inputs, to save computing it again.
  std::string_view saved{};
  /// Whether it needs no more of the float inputs than their shapes.
  bool linear = false;
  ErrorBound error = by_differences;
};

using Lowering = std::function<std::vector<Value>(Call&)>;

/// All that Kiln knows of an operator. The reference page, the schema of requests, the benchmark of
/// every operator and the tests' lists are made from it, through `kiln ops --json`.
struct Operator {
  std::string name;
  std::string summary;
  /// A name that ends in `?` may be left out, and one that ends in `...` may repeat.
  std::vector<std::string_view> inputs;
  std::vector<AttributeRule> attributes;
  Lowering lower;
  Accepts accepts = Accepts::all;
  Gradient gradient{};
  Group group = Group::custom;
  ErrorBound error{};
  /// Read them with samples_of(), which also serves a _backward.
  std::vector<Sample> samples{};
  /// For a _backward, the operator that it is the gradient of.
  const Operator* forward = nullptr;
  /// If it lists any, the dtypes that it takes, in place of `accepts`.
  std::vector<DType> only{};
  /// Whether it also takes the float8 dtypes, as an operator may that does no arithmetic in them.
  bool takes_float8 = false;
  /// For a user's operator. It holds the text that the views above refer to.
  std::shared_ptr<const Definition> definition{};
};

using SharedOperator = std::shared_ptr<const Operator>;

bool accepts(const Operator& op, DType dtype);
std::vector<Sample> samples_of(const Operator& op);
/// Refuses a call unless the condition holds.
void require(bool holds, std::string_view condition);

/// Asks registry(). Refuses an unknown name.
SharedOperator find_operator(std::string_view name);

/// One use of an operator, with its arity and attributes checked and the defaults filled in.
struct Call {
  Call(const Operator& op, ir::Graph& graph, std::vector<Argument> arguments,
       const Attributes& given);

  /// An argument as a value. A bare number becomes a tensor of rank 0.
  Value tensor(std::size_t argument);
  Expr input(std::size_t argument) { return {graph, tensor(argument)}; }
  /// The same, converted without rounding.
  Expr input(std::size_t argument, DType dtype) const {
    return {graph, arguments[argument], dtype};
  }
  /// The same, and refuses one that is not of integers.
  Expr integers(std::size_t argument);
  /// What the first `count` arguments give a float function.
  DType floating_type(std::size_t count = SIZE_MAX) const;
  Expr constant(const Scalar& number, DType dtype) const { return {graph, Bare{number}, dtype}; }

  const Dims& shape(Value value) const { return graph[value].shape; }
  DType dtype(Value value) const { return graph[value].dtype; }

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  const Scalar& number(std::string_view attribute) const { return get<Scalar>(attribute); }
  double real(std::string_view attribute) const;
  std::int64_t integer(std::string_view attribute) const {
    return std::get<std::int64_t>(number(attribute).value());
  }
  bool flag(std::string_view attribute) const { return std::get<bool>(number(attribute).value()); }
  const Dims& list(std::string_view attribute) const { return get<Dims>(attribute); }
  const std::string& word(std::string_view attribute) const { return get<std::string>(attribute); }
  /// The attribute `dtype`.
  DType dtype() const { return parse_dtype(word("dtype")); }
  /// An integer attribute that must not be negative.
  std::int64_t extent(std::string_view attribute) const;
  /// The attribute `axes`, counted from the front; if it is absent, all of the value's axes.
  Dims axes_or_all(Value value) const;
  /// The attribute `axis`, counted from the front.
  std::size_t axis_of(Value value) const;

  const Operator& op;
  ir::Graph& graph;
  std::vector<Argument> arguments;
  Attributes attributes;
  /// The target's. It is all that a lowering may know of that, and only users' operators ask.
  int wave_size = usual_wave_size;

 private:
  template <class T>
  const T& get(std::string_view attribute) const {
    return std::get<T>(attributes.find(attribute)->second.value());
  }
};

}  // namespace kiln::ops
