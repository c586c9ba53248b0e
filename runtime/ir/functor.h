// The scalar functions and numbers that nodes and kernels are made of.
#pragma once

#include <kiln/operand.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace kiln {

/// A function in kernel_templates/kiln/functors/, a reducer, or a function of the user's.
struct Functor {
  std::string header;
  std::string name;
  /// The definition of a user's function, which has no header.
  std::string definition{};
  /// About how many instructions a call takes.
  int cost = 1;
  /// Whether its result jumps at some operand, as a rounding or a comparison does. Such a function
  /// must see a 16-bit operand rounded, or two readers could disagree about it.
  bool jumps = false;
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

  /// The bits for a value of its input.
  std::uint64_t encoded(const Scalar& value) const;
  bool operator==(const Number&) const = default;
};

/// In the dtype that loses nothing of it.
Number number_of(const Scalar& scalar);

}  // namespace kiln
