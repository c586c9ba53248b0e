// Values of the graph with arithmetic, so that an operator made of others reads as its formula.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "runtime/ops/formula/argument.h"

namespace kiln::ops {

struct Term;

/// Nothing is promoted: an operation is done in the dtype of its first operand. An operator keeps
/// what it computes on the way in compute_type(). A 16-bit node might be merged with one of the
/// caller's, and then be rounded.
class Expr {
 public:
  Expr(ir::Graph& graph, Value value) : graph_(&graph), value_(value) {}
  /// An argument, converted without rounding.
  Expr(ir::Graph& graph, const Argument& argument, DType dtype);

  /// Each element's index along an axis. The other axes have extent 1.
  static Expr index_along(ir::Graph& graph, const Dims& shape, std::size_t axis);
  /// Each element's place in row-major order.
  static Expr flat_index(ir::Graph& graph, const Dims& shape);

  ir::Graph& graph() const { return *graph_; }
  Value value() const { return value_; }
  DType dtype() const { return (*graph_)[value_].dtype; }
  const Dims& shape() const { return (*graph_)[value_].shape; }
  std::int64_t size() const;

  /// Converted, without rounding.
  Expr as(DType dtype) const { return {*graph_, Argument(value_), dtype}; }
  /// A number of this dtype.
  Expr constant(const Scalar& number) const { return {*graph_, Bare{number}, dtype()}; }

  Expr reshape(const Dims& shape) const { return with(graph_->reshape(value_, shape)); }
  Expr broadcast(const Dims& shape) const { return with(graph_->broadcast(value_, shape)); }
  Expr transpose(const Dims& order) const { return with(graph_->transpose(value_, order)); }
  Expr slice(std::size_t axis, std::int64_t start, std::int64_t count) const {
    return with(graph_->slice(value_, axis, start, count));
  }
  Expr gather(const Expr& indices, std::size_t axis) const {
    return with(graph_->gather(value_, indices.value_, axis));
  }
  Expr gather_elements(const Expr& indices, std::size_t axis) const {
    return with(graph_->gather_elements(value_, indices.value_, axis));
  }
  Expr scatter(const Expr& updates, const Expr& shifts, std::size_t axis) const {
    return with(graph_->scatter(value_, updates.value_, shifts.value_, axis));
  }
  Expr resample(const ir::Resample& how, DType result) const {
    return with(graph_->resample(value_, how, result));
  }
  /// As a batch of matrices, whose rows run along the axes `[begin, end)`.
  Expr around(std::size_t begin, std::size_t end) const;

  /// The functor of this and `more`.
  Expr map(const Functor& functor, const std::vector<Term>& more) const;
  Expr map(const Functor& functor) const;
  /// The same for one that gives a bool.
  Expr test(const Functor& functor, const Term& other) const;
  /// `a` where this is true, else `b`.
  Expr choose(const Expr& a, const Term& b) const;

 private:
  Expr with(Value value) const { return {*graph_, value}; }

  ir::Graph* graph_;
  Value value_;
};

/// An operand after the first.
struct Term {
  Term(const Expr& expr) : argument(expr.value()) {}
  Term(const Argument& argument) : argument(argument) {}
  Term(const Scalar& number) : argument(Bare{number}) {}
  template <class T>
  requires std::is_arithmetic_v<T> Term(T number) : argument(Bare{number}) {}

  Argument argument;
};

Expr operator+(const Expr& a, const Term& b);
Expr operator-(const Expr& a, const Term& b);
Expr operator*(const Expr& a, const Term& b);
Expr operator/(const Expr& a, const Term& b);
Expr operator-(const Expr& x);
Expr operator&(const Expr& a, const Expr& b);

/// A functor whose operands each keep their own dtype.
Expr mixed(const Functor& functor, DType result, const std::vector<Expr>& operands);
/// The same for the functors of lookup.h that read `operands[0]` as a table, and for those that
/// report a fault.
Expr look_up(std::string functor, DType result, const std::vector<Expr>& operands);
Expr checked(std::string functor, DType result, const std::vector<Expr>& operands);

std::vector<Expr> run(const OpaqueCall& call, const std::vector<Expr>& operands,
                      const std::vector<TensorSpec>& outputs);

Values values_of(const std::vector<Expr>& exprs);

}  // namespace kiln::ops
