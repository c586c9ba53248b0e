// What operators lower to: a few kinds of node, which the scheduler fuses into kernels.
#pragma once

#include <kiln/operand.h>

#include <cstddef>
#include <deque>
#include <variant>
#include <vector>

#include "runtime/families/expression.h"
#include "runtime/families/window.h"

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

/// Converts to this node's dtype.
struct Cast {
  /// Whether a 16-bit float is rounded, which nothing else does inside a kernel.
  bool rounds = true;
};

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

/// The operand's elements in row-major order, under this node's shape.
struct Reshape {};

/// Accumulates the operand, converted to `type`, along some axes. They stay, with extent 1.
struct Reduce {
  Functor reducer;
  /// Rising.
  Dims axes;
  DType type;
  /// An equal reduction that needs no earlier one: more arithmetic, for rows that would be read
  /// twice.
  std::optional<Value> in_one_pass{};
};

/// The first operand's slices along an axis, at the second's indices.
struct Gather {
  std::size_t axis;
};

/// The operands end to end. There are at least two, and none is empty.
struct Concat {
  std::size_t axis;
};

/// As many pieces of a Concat as one kernel takes.
constexpr std::size_t most_joined_pieces = 8;

struct Window {
  Pooling pooling;
  bool is_positions = false;
};

struct Node {
  DType dtype;
  Dims shape;
  std::variant<Input, Number, Apply, Cast, Restride, Reshape, Reduce, Gather, Concat, Window> what;
  std::vector<Value> operands{};
  /// Which of the caller's operators it came from, unless it is an input.
  std::optional<std::size_t> step{};
};

inline bool is_view(const Node& node) {
  return std::holds_alternative<Restride>(node.what) || std::holds_alternative<Reshape>(node.what);
}

/// Whether each of its elements needs at most one of each operand's.
inline bool is_elementwise(const Node& node) {
  return is_view(node) || std::holds_alternative<Number>(node.what) ||
         std::holds_alternative<Apply>(node.what) || std::holds_alternative<Cast>(node.what);
}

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
  /// A cast that does not round.
  Value widen(Value value, DType dtype);

  /// The operand's first axis goes to `first_axis`.
  Value broadcast(Value value, const Dims& shape, std::size_t first_axis);
  /// By NumPy's rule, which lines up the last axes.
  Value broadcast(Value value, const Dims& shape);
  Value transpose(Value value, const Dims& order);
  Value reverse(Value value, const Dims& axes);
  Value slice(Value value, std::size_t axis, std::int64_t start, std::int64_t count,
              std::int64_t step = 1);
  Value reshape(Value value, const Dims& shape);

  Value reduce(const Functor& reducer, Value value, const Dims& axes, DType type, DType result,
               std::optional<Value> in_one_pass = {});
  Value gather(Value value, Value indices, std::size_t axis);
  /// The pieces have one dtype.
  Value concat(std::vector<Value> pieces, std::size_t axis);
  /// Any positions are the next value.
  Value window(Value value, const Pooling& pooling, const Dims& shape, DType dtype);

 private:
  Value add(Node node);
  Restride identity(Value value) const;
  Value restride(Value value, Dims shape, Restride how);

  /// A deque, so that references to nodes outlast additions.
  std::deque<Node> nodes_;
  std::optional<std::size_t> step_;
};

}  // namespace kiln::graph
