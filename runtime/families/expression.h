// What a kernel computes at each index, apart from how it reaches memory.
#pragma once

#include <kiln/dtype.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/families/view.h"

namespace kiln {

/// A function in kernel_templates/kiln/functors/, a reducer, or a function of the user's.
struct Functor {
  std::string header;
  std::string name;
  /// The definition of a user's function, which has no header.
  std::string definition{};
  bool operator==(const Functor&) const = default;
};

/// A scalar that the kernel takes as an argument.
struct Number {
  DType dtype = DType::float32;
  /// The value, encoded, unless each launch takes it from `input`.
  std::uint64_t bits = 0;
  std::optional<std::size_t> input{};
  /// Whether an integer that does not fit wraps, or is refused.
  bool wraps = false;
  bool operator==(const Number&) const = default;
};

/// Terms in an order in which each follows those that it uses.
struct Expression {
  struct Term {
    /// A `reduce` accumulates its one operand over a row, in the reducer that `functor` names. A
    /// `table` and a `fault` are addresses, for a functor that looks up or reports.
    enum class Kind { load, number, table, fault, convert, apply, reduce };

    Kind kind;
    DType dtype;
    /// Of the kernel's inputs for a load; else of `numbers` or `tables`.
    std::size_t index = 0;
    Functor functor{};
    std::vector<std::size_t> operands{};
    bool operator==(const Term&) const = default;
  };

  std::vector<Term> terms;
  std::vector<Number> numbers;
  /// The term for each of the kernel's outputs.
  std::vector<std::size_t> results;
  /// Each is row-major.
  std::vector<View> tables{};

  bool looks_up() const {
    return !tables.empty() || std::ranges::count(terms, Term::Kind::fault, &Term::kind) > 0;
  }
};

}  // namespace kiln
