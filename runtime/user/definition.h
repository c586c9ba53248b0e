// A user's operator, read and checked: a kernel template, and how a call becomes its launch.
#pragma once

#include <kiln/module.h>
#include <kiln/operand.h>

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/user/integer_expression.h"

namespace kiln {

/// Every integer that a name stands for has a slot. Expressions take the slots' values.
struct Definition {
  static constexpr std::size_t wave_size_slot = 0;

  /// One entry of a tensor's shape.
  struct Extent {
    enum class Kind {
      name,       ///< The first input that has it gives the slot its value.
      axes,       ///< The same for any number of axes. The slot has their product.
      expression  ///< Of names that the inputs bind.
    };

    Kind kind;
    std::size_t slot = 0;
    IntegerExpression expression{};
  };

  struct Tensor {
    std::string name;
    /// A dtype, or the index of one of `types`.
    std::variant<DType, std::size_t> dtype;
    std::vector<Extent> shape;
    /// For its count of elements.
    std::size_t size_slot;
    /// What an output holds when the kernel starts: nothing, a number, or the input of this index.
    std::variant<std::monostate, Scalar, std::size_t> initial{};
  };

  /// A name for a dtype. An input or an attribute binds it.
  struct Type {
    std::string name;
    /// For its size in bytes.
    std::size_t size_slot;
    /// Empty for any.
    std::vector<DType> allowed{};
  };

  struct Attribute {
    std::string name;
    /// Nothing if it is required. A word is a dtype, for the Type of the same name.
    std::optional<kiln::Attribute> fallback;
    /// Only if an expression has it. Any other is a mere argument, and chooses nothing.
    std::optional<std::size_t> slot{};
  };

  struct Tunable {
    std::string name;
    std::size_t slot;
    Dims candidates;
  };

  /// Text with `{...}` in it: plain pieces, indices of `types`, and integers.
  using Pattern = std::vector<std::variant<std::string, std::size_t, IntegerExpression>>;

  struct Argument {
    enum class Kind { input, output, attribute, number, expression };

    Kind kind;
    /// Among those of its kind, for the first three.
    std::size_t index = 0;
    Scalar number = 0;
    IntegerExpression expression{};
  };

  std::string name;
  std::string summary;
  /// With its files read, and with no kernels or options.
  Source source;
  Pattern kernel;
  std::vector<Pattern> options;
  /// Whether the 16-bit floats are CUDA's types, or Kiln's.
  bool has_cuda_halves = false;

  /// Of each slot.
  std::vector<std::string> slot_names;
  std::vector<Type> types;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Attribute> attributes;
  std::vector<Tunable> tunables;
  std::vector<IntegerExpression> restrictions;
  std::vector<IntegerExpression> grid;
  std::vector<IntegerExpression> block;
  IntegerExpression shared_bytes;
  std::vector<Argument> arguments;

  /// A definition that means the same, and needs no file; and its digest.
  std::string json;
  std::string digest;
};

}  // namespace kiln
