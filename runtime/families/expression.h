// What a kernel computes at each index, apart from how it reaches memory.
#pragma once

#include <kiln/dtype.h>

#include <algorithm>
#include <cstddef>
#include <vector>

#include "runtime/families/view.h"
#include "runtime/ir/term.h"

namespace kiln {

/// Terms in an order in which each follows those that it uses.
struct Expression {
  using Term = ScalarTerm;

  /// Moves each element of an output from where its view has it: by a term times a stride. See
  /// ir::Scatter.
  struct Shift {
    std::size_t term;
    std::int64_t stride;
  };

  std::vector<Term> terms;
  std::vector<Number> numbers;
  /// The term for each of the kernel's outputs.
  std::vector<std::size_t> results;
  /// Each is row-major.
  std::vector<View> tables{};
  /// One for each output, or none.
  std::vector<Shift> shifts{};

  bool looks_up() const {
    return !tables.empty() || std::ranges::count(terms, Term::Kind::fault, &Term::kind) > 0;
  }
};

}  // namespace kiln
