#include "runtime/ops/formula/formula.h"

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/ops/formula/typing.h"

namespace kiln::ops {

Expr::Expr(ir::Graph& graph, const Argument& argument, DType dtype)
    : graph_(&graph), value_(value_of(graph, argument, dtype)) {
  if (this->dtype() != dtype) value_ = graph.widen(value_, dtype);
}

Expr Expr::index_along(ir::Graph& graph, const Dims& shape, std::size_t axis) {
  Dims own(shape.size(), 1);
  Dims steps(shape.size());
  own[axis] = shape[axis];
  steps[axis] = 1;
  return {graph, graph.iota(own, {steps})};
}

Expr Expr::flat_index(ir::Graph& graph, const Dims& shape) {
  check_shape(shape, DType::uint8);
  return {graph, graph.iota(shape, {row_major_strides(shape)})};
}

std::int64_t Expr::size() const { return element_count(shape()); }

Expr Expr::around(std::size_t begin, std::size_t end) const {
  Dims extents(3, 1);
  for (std::size_t axis = 0; axis < shape().size(); ++axis)
    extents[axis < begin ? 0 : axis < end ? 1 : 2] *= shape()[axis];
  return reshape(extents);
}

Expr Expr::map(const Functor& functor, const std::vector<Term>& more) const {
  std::vector<Argument> arguments = {value_};
  for (const Term& term : more) arguments.push_back(term.argument);
  return with(apply_as(*graph_, functor, dtype(), arguments));
}

Expr Expr::map(const Functor& functor) const { return map(functor, {}); }

Expr Expr::test(const Functor& functor, const Term& other) const {
  return mixed(functor, DType::boolean, {*this, {*graph_, other.argument, dtype()}});
}

Expr Expr::choose(const Expr& a, const Term& b) const {
  return mixed(logic("where"), a.dtype(),
               {as(DType::boolean), a, {*graph_, b.argument, a.dtype()}});
}

Expr operator+(const Expr& a, const Term& b) { return a.map(arithmetic("add"), {b}); }
Expr operator-(const Expr& a, const Term& b) { return a.map(arithmetic("subtract"), {b}); }
Expr operator*(const Expr& a, const Term& b) { return a.map(arithmetic("multiply"), {b}); }
Expr operator/(const Expr& a, const Term& b) { return a.map(quotient("divide"), {b}); }
Expr operator-(const Expr& x) { return x.map(arithmetic("negative")); }
Expr operator&(const Expr& a, const Expr& b) { return a.map(logic("logical_and"), {b}); }

Expr mixed(const Functor& functor, DType result, const std::vector<Expr>& operands) {
  ir::Graph& graph = operands[0].graph();
  std::vector<DType> types;
  types.reserve(operands.size());
  for (const Expr& operand : operands) types.push_back(operand.dtype());
  return {graph, graph.apply(functor, result, values_of(operands), types)};
}

Expr look_up(std::string functor, DType result, const std::vector<Expr>& operands) {
  ir::Graph& graph = operands[0].graph();
  return {graph, graph.lookup(lookup(std::move(functor)), ir::Apply::Touches::table, result,
                              values_of(operands))};
}

Expr checked(std::string functor, DType result, const std::vector<Expr>& operands) {
  ir::Graph& graph = operands[0].graph();
  return {graph, graph.lookup(lookup(std::move(functor)), ir::Apply::Touches::fault, result,
                              values_of(operands))};
}

std::vector<Expr> run(const OpaqueCall& call, const std::vector<Expr>& operands,
                      const std::vector<TensorSpec>& outputs) {
  ir::Graph& graph = operands[0].graph();
  std::vector<Expr> results;
  for (const Value value : graph.opaque({call, outputs}, values_of(operands)))
    results.emplace_back(graph, value);
  return results;
}

Values values_of(const std::vector<Expr>& exprs) {
  Values values;
  for (const Expr& expr : exprs) values.push_back(expr.value());
  return values;
}

}  // namespace kiln::ops
