#include "runtime/ops/indices.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/ops/formula/typing.h"

namespace kiln::ops {
namespace {

Expr rounded_to(const Expr& x, DType dtype) {
  return x.dtype() == dtype ? x : Expr(x.graph(), x.graph().cast(x.value(), dtype));
}

std::vector<Argument> factors_of(const Call& call) {
  return {call.arguments.begin(), call.arguments.begin() + 2};
}

DType factor_type(const Call& call) {
  if (!own_result_type(call)) return result_type(call.graph, call.arguments);
  const DType dtype = result_type(call.graph, factors_of(call));
  // Asking for 64 bits asks for sums of that width.
  if (call.has("dtype") && kind_of(call.dtype()) == kind_of(dtype) && size_of(call.dtype()) == 8)
    return size_of(dtype) == 8 ? dtype : call.dtype();
  // A float8 would not hold the other factor's integers.
  const auto differs = [&](const Argument& factor) {
    return result_type(call.graph, {factor}) != dtype;
  };
  return is_float8(dtype) && std::ranges::any_of(factors_of(call), differs) ? DType::bfloat16
                                                                            : dtype;
}

/// The dtype of a Contract node, which its accumulator becomes by rounding or wrapping alone.
DType sum_type(DType factors, std::optional<DType> result) {
  const DType accumulator = accumulator_type(factors);
  if (!result) return factors;
  return compute_type(*result) == accumulator ? *result : accumulator;
}

}  // namespace

Index operator+(Index a, const Index& b) {
  a.first += b.first;
  for (const auto& [number, step] : b.steps) a.steps[number] += step;
  return a;
}

Index operator*(Index a, std::int64_t factor) {
  a.first *= factor;
  for (auto& [number, step] : a.steps) step *= factor;
  return a;
}

IndexList operator|(IndexList a, const IndexList& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

Indices::Indices(const Call& call) : tf32_(call.flag("tf32")), result_(own_result_type(call)) {}

Index Indices::add(std::int64_t extent) {
  Index index;
  index.steps[extents_.size()] = 1;
  extents_.push_back(extent);
  return index;
}

IndexList Indices::add(const Dims& extents) {
  IndexList indices;
  for (const std::int64_t extent : extents) indices.push_back(add(extent));
  return indices;
}

Expr Indices::sum(const Element& a, const Element& b, const IndexList& kept,
                  const IndexList& summed, const Dims& shape, bool unrounded) const {
  const DType dtype = promote(a.tensor.dtype(), b.tensor.dtype());
  const DType result =
      unrounded ? compute_type(sum_type(dtype, result_)) : sum_type(dtype, result_);
  check_shape(shape, result);
  ir::Contract contract{.kept = kept.size(), .tf32 = tf32_, .ragged_b = b.ragged};
  std::vector<std::size_t> numbers;
  double products = 1;
  for (const Index& index : kept | summed) {
    numbers.push_back(index.steps.begin()->first);
    products *= static_cast<double>(contract.space.emplace_back(extents_[numbers.back()]));
  }
  if (products == 0 || a.tensor.size() == 0 || b.tensor.size() == 0)
    return a.tensor.as(result).constant(0).broadcast(shape);
  if (products > static_cast<double>(limits::products))
    fail(ErrorKind::limit, "{:.0f} products are past the limit of {}", products, limits::products);
  for (const Element* factor : {&a, &b}) {
    for (const Index& index : factor->at) {
      ir::Iota& iota =
          contract.coordinates.at(factor == &a ? 0 : 1).emplace_back(ir::Iota{{}, index.first});
      for (const std::size_t number : numbers)
        iota.steps.push_back(index.steps.contains(number) ? index.steps.at(number) : 0);
    }
  }
  ir::Graph& graph = a.tensor.graph();
  return {graph, graph.contract(std::move(contract), rounded_to(a.tensor, dtype).value(),
                                rounded_to(b.tensor, dtype).value(), result, shape)};
}

std::vector<AttributeRule> product_attributes(std::vector<AttributeRule> own) {
  own.insert(own.end(), {{"tf32", Type::flag, false}, {"dtype", Type::dtype}});
  return own;
}

std::optional<DType> own_result_type(const Call& call) {
  if (call.has("dtype")) return call.dtype();
  if (is_float8(result_type(call.graph, factors_of(call)))) return DType::bfloat16;
  return std::nullopt;
}

Expr promoted_input(Call& call, std::size_t argument) {
  const DType dtype = factor_type(call);
  if (!accepts(call.op, dtype)) reject("it does not take {}", name_of(dtype));
  return rounded_to(call.input(argument), dtype);
}

}  // namespace kiln::ops
