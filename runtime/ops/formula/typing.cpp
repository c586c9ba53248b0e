#include "runtime/ops/formula/typing.h"

#include <algorithm>
#include <array>

#include "runtime/core/scalar.h"

namespace kiln::ops {
namespace {

/// With every tensor counted in full, whatever its rank.
std::optional<DType> promote_tensors(const ir::Graph& graph,
                                     const std::vector<Argument>& arguments) {
  std::optional<DType> all;
  for (const Argument& argument : arguments) {
    if (const auto* value = std::get_if<Value>(&argument))
      all = promote(all.value_or(DType::boolean), graph[*value].dtype);
  }
  return all;
}

/// Integers are compared by value: int8 is less than 300, not than the 44 that 300 would wrap to.
DType comparison_type(const ir::Graph& graph, const std::vector<Argument>& arguments) {
  const DType promoted = result_type(graph, arguments);
  if (kind_of(promoted) != Kind::integer) return promoted;
  const DType tensors = promote_tensors(graph, arguments).value_or(DType::int64);
  const bool has_number = std::ranges::any_of(
      arguments, [](const Argument& each) { return std::holds_alternative<Bare>(each); });
  return has_number && tensors != DType::uint64 ? DType::int64 : tensors;
}

}  // namespace

DType result_type(const ir::Graph& graph, const std::vector<Argument>& arguments) {
  std::array<std::vector<DType>, 3> ranks;
  Kind highest = Kind::boolean;
  for (const Argument& argument : arguments) {
    const auto* value = std::get_if<Value>(&argument);
    const DType dtype = value != nullptr ? graph[*value].dtype
                                         : default_dtype(kind_of(std::get<Bare>(argument).number));
    ranks.at(value == nullptr ? 2 : graph[*value].shape.empty() ? 1 : 0).push_back(dtype);
    highest = std::max(highest, kind_of(dtype));
  }
  if (highest == Kind::integer)
    promote_tensors(graph, arguments);  // Refuses uint64 with a signed type.
  DType result = DType::boolean;
  for (const std::vector<DType>& rank : ranks) {
    for (const DType dtype : rank) {
      if (kind_of(dtype) == highest) result = promote(result, dtype);
    }
    if (kind_of(result) == highest) break;
  }
  return result;
}

/// uint8 goes to int64, as in PyTorch; the wider unsigned types to uint64, as in NumPy.
DType spread_type(DType dtype) { return size_of(dtype) == 8 ? DType::float64 : DType::float32; }

DType total_type(DType dtype) {
  if (is_float(dtype)) return dtype;
  return is_signed_integer(dtype) || size_of(dtype) == 1 ? DType::int64 : DType::uint64;
}

Value value_of(ir::Graph& graph, const Argument& argument, DType dtype, bool wraps) {
  const auto* bare = std::get_if<Bare>(&argument);
  if (bare == nullptr) return std::get<Value>(argument);
  // A plan's number is only a sample of its kind; each launch encodes its own.
  const std::uint64_t bits =
      bare->input ? 0 : (wraps ? encode : encode_checked)(bare->number, dtype);
  return graph.number({dtype, bits, bare->input, wraps || dtype == DType::boolean});
}

Value apply_as(ir::Graph& graph, const Functor& functor, DType dtype,
               const std::vector<Argument>& arguments, bool wraps) {
  std::vector<Value> operands;
  operands.reserve(arguments.size());
  for (const Argument& argument : arguments)
    operands.push_back(value_of(graph, argument, compute_type(dtype), wraps));
  return graph.apply(functor, dtype, std::move(operands), std::vector(arguments.size(), dtype));
}

Value apply(ir::Graph& graph, const Functor& functor, Typing typing,
            const std::vector<Argument>& arguments) {
  if (typing == Typing::logical) return apply_as(graph, functor, DType::boolean, arguments, true);
  if (typing == Typing::comparison) {
    // A number is rounded as the tensor's elements were, so that float16 0.1 equals 0.1.
    const DType dtype = comparison_type(graph, arguments);
    std::vector<Value> operands;
    operands.reserve(arguments.size());
    for (const Argument& argument : arguments) operands.push_back(value_of(graph, argument, dtype));
    return graph.apply(functor, DType::boolean, std::move(operands),
                       std::vector(arguments.size(), dtype));
  }
  DType dtype = result_type(graph, arguments);
  if (typing == Typing::floating) dtype = as_float(dtype);
  return apply_as(graph, functor, dtype, arguments, typing == Typing::wrapping);
}

}  // namespace kiln::ops
