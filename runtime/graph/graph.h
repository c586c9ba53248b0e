// What operators lower to: a few kinds of node, which the scheduler fuses into kernels.
#pragma once

#include <kiln/operand.h>

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <variant>
#include <vector>

#include "runtime/families/kernel.h"

namespace kiln::graph {

/// A node's place in its graph. Every node comes after its operands.
using Value = std::size_t;

/// One of the launch's input tensors.
struct Input {
  std::size_t index;
  TensorSpec spec;
};

/// Integers that are in no memory: `first`, plus each index times its axis's step, all over
/// `group`.
struct Counter {
  Dims steps;
  std::int64_t first = 0;
  /// A power of two. Unless it is 1, no element may be negative.
  std::int64_t group = 1;
};

/// A functor of operands that have this node's shape, each converted to its type in `types`.
struct Apply {
  Functor functor;
  std::vector<DType> types;
};

/// An Apply that reaches beyond its own element, and so is evaluated only where there is one.
struct Lookup : Apply {
  /// With `table`, the first operand is passed whole, as the address of its row-major elements.
  /// With `fault`, the stream's Fault follows the operands.
  enum class Reach { table, fault };
  Reach reach;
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

/// Sums of products of the two operands' elements, in row-major order under this node's shape.
struct Contract {
  /// The extents of the indices: first the `kept` ones, then those that are summed over.
  Dims space{};
  std::size_t kept = 0;
  /// For each axis of each operand. Beyond its edges an operand is 0.
  std::array<std::vector<Counter>, 2> coordinates{};
  bool tf32 = false;
};

/// A step that fuses with nothing. Its outputs are consecutive nodes, which share its operands.
struct Routine {
  std::function<Kernels(const Operands&, const Planning&, Workspace&)> plan;
  /// Whether it takes any layout, or only row-major.
  bool takes_strides = false;
  /// Whether its output may be the very memory of its first operand.
  bool updates = false;
  /// Filled in by the graph.
  Value first = 0;
  std::size_t outputs = 1;
};

/// For a result whose first axis has room for more than the data gives it, or for too little.
struct Length {
  /// How long it is: an int64 of rank 0.
  Value count;
  /// The operator's attribute that would fix it.
  std::string_view attribute;
};

struct Node {
  DType dtype;
  Dims shape;
  std::variant<Input, Number, Counter, Apply, Lookup, Cast, Restride, Reshape, Reduce, Gather,
               Concat, Contract, Routine>
      what;
  std::vector<Value> operands{};
  /// Which of the caller's operators it came from, unless it is an input.
  std::optional<std::size_t> step{};
  /// Whether a kernel that repeats it should load it, since computing it each time would cost more.
  bool hoisted = false;
  std::optional<Length> length{};
};

inline bool is_view(const Node& node) {
  return std::holds_alternative<Restride>(node.what) || std::holds_alternative<Reshape>(node.what);
}

/// Whether each of its elements needs at most one of each operand's.
inline bool is_elementwise(const Node& node) {
  return is_view(node) || std::holds_alternative<Number>(node.what) ||
         std::holds_alternative<Counter>(node.what) || std::holds_alternative<Apply>(node.what) ||
         std::holds_alternative<Cast>(node.what);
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
  Value counter(const Dims& shape, const Counter& counter);
  /// Broadcasts the operands together.
  Value apply(const Functor& functor, DType result, std::vector<Value> operands,
              std::vector<DType> types);
  /// The same, apart from any table. The operands keep their dtypes.
  Value lookup(const Functor& functor, Lookup::Reach reach, DType result,
               std::vector<Value> operands);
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
  /// The factors have one dtype.
  Value contract(Contract contract, Value a, Value b, DType result, const Dims& shape);
  std::vector<Value> routine(Routine routine, const std::vector<Value>& operands,
                             const std::vector<TensorSpec>& outputs);

  void hoist(Value value) { nodes_[value].hoisted = true; }
  Value with_length(Value value, const Length& length);

 private:
  Value add(Node node);
  Dims broadcast_together(std::span<Value> operands);
  Restride identity(Value value) const;
  Value restride(Value value, Dims shape, Restride how);

  /// A deque, so that references to nodes outlast additions.
  std::deque<Node> nodes_;
  std::optional<std::size_t> step_;
};

}  // namespace kiln::graph
