// What operators lower to: a few kinds of node, which the scheduler fuses into kernels.
#pragma once

#include <kiln/operand.h>

#include <cstddef>
#include <variant>
#include <vector>

#include "runtime/families/expression.h"

namespace kiln::graph {

/// A node's place in its graph. Every node comes after its operands.
using Value = std::size_t;

/// One of the launch's input tensors.
struct Input {
  std::size_t index;
  TensorSpec spec;
};

/// A functor of operands that have this node's shape, each converted to its type in `types`.
struct Apply {
  Functor functor;
  std::vector<DType> types;
};

/// Rounds to this node's dtype, which nothing else does inside a kernel.
struct Cast {};

/// The operand's elements, rearranged: a permutation, slice, reversal or broadcast.
struct Restride {
  /// A step along one of our axes is `step` along the operand's `axis`. Step 0 repeats.
  struct Axis {
    std::size_t axis = 0;
    std::int64_t step = 0;
  };
  std::vector<Axis> axes;
  /// The operand's index for our first element.
  Dims origin;
};

struct Node {
  DType dtype;
  Dims shape;
  std::variant<Input, Number, Apply, Cast, Restride> what;
  std::vector<Value> operands{};
  /// Which of the caller's operators it came from, unless it is an input.
  std::optional<std::size_t> step{};
};

class Graph {
 public:
  const Node& operator[](Value value) const { return nodes_[value]; }
  std::size_t size() const { return nodes_.size(); }

  /// The nodes from here on come from this one of the caller's operators.
  void begin_step(std::size_t step) { step_ = step; }

  Value input(std::size_t index, const TensorSpec& spec);
  /// Has rank 0.
  Value number(const Number& number);
  /// Broadcasts the operands together.
  Value apply(const Functor& functor, DType result, std::vector<Value> operands,
              std::vector<DType> types);
  Value cast(Value value, DType dtype);

  /// The operand's first axis goes to `first_axis`.
  Value broadcast(Value value, const Dims& shape, std::size_t first_axis);
  /// By NumPy's rule, which lines up the last axes.
  Value broadcast(Value value, const Dims& shape);
  Value transpose(Value value, const Dims& order);
  Value reverse(Value value, const Dims& axes);

 private:
  Value add(Node node);
  Restride identity(Value value) const;
  Value restride(Value value, Dims shape, Restride how);

  std::vector<Node> nodes_;
  std::optional<std::size_t> step_;
};

}  // namespace kiln::graph
