// Scans, sorts and sums by index, as parts of other operators.
#pragma once

#include <functional>

#include "runtime/ops/formula/formula.h"

namespace kiln::ops {

Expr running_sum(const Expr& x, std::size_t axis);

/// Gives `of_rows` a matrix whose rows run along the axis, and puts its results' rows back there.
using OfRows = std::function<std::vector<Expr>(const Expr&)>;
std::vector<Expr> along_axis(const Expr& x, std::size_t axis, const OfRows& of_rows);

/// The sorted keys, their former positions, or both.
std::vector<Expr> sorted(const Expr& x, std::size_t axis, const Sorting& sorting);

/// Indices in rising order, so that equal ones are together and each row has one writer.
struct Grouping {
  /// There is at least one. Those out of range are reported, and have the key `rows`.
  Grouping(const Expr& indices, std::int64_t rows);
  /// For keys that are in order already.
  Grouping(std::int64_t rows, const Expr& keys, const Expr& order)
      : rows(rows), keys(keys), order(order) {}

  /// How many keys are below each of these.
  Expr count_below(const Expr& bounds) const;
  /// Where each row's keys start, and where the last one's end.
  Expr starts() const;
  /// In each of a batch of matrices that have a row for each index, adds up the rows of equal ones.
  Expr sum(const Expr& matrices) const { return sum(matrices, starts(), matrices.dtype()); }
  /// The same for any segments, each of which has one key.
  Expr sum(const Expr& matrices, const Expr& starts, DType dtype) const;

  std::int64_t rows;
  Expr keys;
  Expr order;

 private:
  Grouping(std::int64_t rows, const std::vector<Expr>& sorted)
      : Grouping(rows, sorted[0], sorted[1]) {}
};

/// Refuses indices for an axis that has no elements.
void check_has_rows(const Expr& indices, std::int64_t rows);

}  // namespace kiln::ops
