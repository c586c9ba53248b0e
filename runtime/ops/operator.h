// The operator table's rows, and what an operator sees while it lowers a call to the graph.
#pragma once

#include <kiln/operand.h>

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/graph/graph.h"

namespace kiln::ops {

using graph::Value;

/// A bare number: one of the launch's inputs, or a constant such as an attribute.
struct Bare {
  Scalar number;
  std::optional<std::size_t> input{};
};

using Argument = std::variant<Value, Bare>;

struct AttributeRule {
  enum class Type { number, integer, flag, list, dtype, word, text };

  std::string_view name;
  Type type;
  std::optional<Attribute> fallback{};
  bool required = false;
  /// For a word.
  std::vector<std::string_view> choices{};
};

using Type = AttributeRule::Type;
using Values = std::vector<Value>;

std::string_view name_of(Type type);

struct Call;

/// The dtypes that an operator takes.
enum class Accepts { all, numbers, integers };

struct Operator {
  std::string name;
  std::string_view summary;
  /// A name that ends in `?` may be left out, and one that ends in `...` may repeat.
  std::vector<std::string_view> inputs;
  std::vector<AttributeRule> attributes;
  std::function<std::vector<Value>(Call&)> lower;
  Accepts accepts = Accepts::all;
};

bool accepts(const Operator& op, DType dtype);

std::span<const Operator> all_operators();
/// Refuses an unknown name.
const Operator& find_operator(std::string_view name);

/// One use of an operator, with its arity and attributes checked and the defaults filled in.
struct Call {
  Call(const Operator& op, graph::Graph& graph, std::vector<Argument> arguments,
       const Attributes& given);

  /// An argument as a value. A bare number becomes a tensor of rank 0.
  Value tensor(std::size_t argument);
  const Dims& shape(Value value) const { return graph[value].shape; }
  DType dtype(Value value) const { return graph[value].dtype; }

  bool has(std::string_view attribute) const { return attributes.contains(attribute); }
  const Scalar& number(std::string_view attribute) const { return get<Scalar>(attribute); }
  std::int64_t integer(std::string_view attribute) const {
    return std::get<std::int64_t>(number(attribute).value());
  }
  bool flag(std::string_view attribute) const { return std::get<bool>(number(attribute).value()); }
  const Dims& list(std::string_view attribute) const { return get<Dims>(attribute); }
  const std::string& word(std::string_view attribute) const { return get<std::string>(attribute); }
  /// The attribute `axes`, counted from the front; if it is absent, all of the value's axes.
  Dims axes_or_all(Value value) const;
  /// The attribute `axis`, counted from the front.
  std::size_t axis_of(Value value) const;

  const Operator& op;
  graph::Graph& graph;
  std::vector<Argument> arguments;
  Attributes attributes;

 private:
  template <class T>
  const T& get(std::string_view attribute) const {
    return std::get<T>(attributes.find(attribute)->second.value());
  }
};

// The parts of the table.
std::vector<Operator> elementwise_operators();
std::vector<Operator> view_operators();
std::vector<Operator> piece_operators();
std::vector<Operator> reduction_operators();
std::vector<Operator> pooling_operators();
std::vector<Operator> custom_operators();

}  // namespace kiln::ops
