#pragma once

#include <kiln/dtype.h>

#include <cstddef>
#include <vector>

#include "runtime/ir/functor.h"

namespace kiln {

/// One statement of a scalar expression. It names its operands by their places among the terms.
struct ScalarTerm {
  /// A `reduce` accumulates its one operand over a row, in the reducer that `functor` names. A
  /// `table` and a `fault` are addresses, for a functor that looks up or reports.
  enum class Kind { load, number, table, fault, convert, apply, reduce };

  Kind kind;
  DType dtype;
  /// Of the expression's inputs for a load; else of its numbers or tables.
  std::size_t index = 0;
  Functor functor{};
  std::vector<std::size_t> operands{};
  bool operator==(const ScalarTerm&) const = default;
};

}  // namespace kiln
