#pragma once

#include <optional>
#include <string>

#include "runtime/ops/formula/formula.h"

namespace kiln::ops {

/// Reductions over some axes of one shape. Each is in its operand's dtype, and keeps those axes
/// with extent 1.
class Rows {
 public:
  Rows(const Expr& x, Dims axes);
  /// Over all axes.
  explicit Rows(const Expr& x);

  std::int64_t length() const { return length_; }
  /// Of a result: with the reduced axes, and without them.
  const Dims& shape() const { return shape_; }
  Dims squeezed_shape() const;

  /// `if_empty` is the result for a row with no elements, where there is one.
  Expr reduce(const std::string& reducer, const Expr& x, std::optional<Scalar> if_empty) const;
  Expr sum(const Expr& x) const { return reduce("Sum", x, 0); }
  Expr mean(const Expr& x) const { return sum(x) / length_; }
  /// The sum of squared distances from the mean.
  Expr spread(const Expr& x) const { return reduce("Welford", x, 0); }
  /// The sum of `terms`, which is also what `reducer` makes of `x` in one pass.
  Expr sum_or(const Expr& terms, const std::string& reducer, const Expr& x) const;
  Expr position(const std::string& reducer, const Expr& x) const;

 private:
  Dims shape_;
  Dims axes_;
  std::int64_t length_ = 1;
};

}  // namespace kiln::ops
