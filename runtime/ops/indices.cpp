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
  const DType result = unrounded ? compute_type(dtype) : dtype;
  check_shape(shape, result);
  ir::Contract contract{.kept = kept.size(), .tf32 = tf32_};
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

AttributeRule precision_attribute() { return {"tf32", Type::flag, false}; }

Expr promoted_input(Call& call, std::size_t argument) {
  const DType dtype = result_type(call.graph, call.arguments);
  if (!accepts(call.op, dtype)) reject("it does not take {}", name_of(dtype));
  return rounded_to(call.input(argument), dtype);
}

}  // namespace kiln::ops
