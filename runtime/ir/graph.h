#pragma once

#include <kiln/operand.h>

#include <deque>
#include <span>

#include "runtime/ir/node.h"

namespace kiln::ir {

/// Nodes, and the means to add them. Each method checks its shapes, and gives the new value.
class Graph {
 public:
  const Node& operator[](Value value) const { return nodes_[value]; }
  std::size_t size() const { return nodes_.size(); }
  /// For a pass that makes another graph of them.
  std::deque<Node> take_nodes() && { return std::move(nodes_); }

  /// The nodes from here on come from this one of the caller's operators.
  void begin_call(std::optional<std::size_t> call) { call_ = call; }

  Value add(Node node);

  Value input(std::size_t index, const TensorSpec& spec);
  /// Has rank 0.
  Value number(const Number& number);
  Value iota(const Dims& shape, const Iota& iota);
  /// Broadcasts the operands together.
  Value apply(const Functor& functor, DType result, std::vector<Value> operands,
              std::vector<DType> types);
  /// The same, apart from any table. The operands keep their dtypes.
  Value lookup(const Functor& functor, Apply::Touches touches, DType result,
               std::vector<Value> operands);
  Value cast(Value value, DType dtype);
  /// A cast that need not round.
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

  /// `reduce` may list axes of extent 1.
  Value reduce(Reduce reduce, DType result, std::vector<Value> operands);
  Value gather(Value value, Value indices, std::size_t axis);
  /// The two are broadcast together, apart from the axis.
  Value gather_elements(Value value, Value indices, std::size_t axis);
  /// The updates have the dtype of `value`, and its shape apart from the axis. The shifts are
  /// int64, and broadcast to the updates.
  Value scatter(Value value, Value updates, Value shifts, std::size_t axis);
  Value resample(Value value, Resample how, DType result);
  /// The pieces have one dtype.
  Value concat(std::vector<Value> pieces, std::size_t axis);
  /// The operands have one dtype.
  Value contract(Contract contract, Value a, Value b, DType result, const Dims& shape);
  std::vector<Value> opaque(const Opaque& opaque, std::vector<Value> operands);
  Value with_length(Value value, Value count, std::string attribute);

 private:
  Dims broadcast_together(std::span<Value> operands);
  Restride identity(Value value) const;
  Value restride(Value value, Dims shape, Restride how);

  /// A deque, so that references to nodes outlast additions.
  std::deque<Node> nodes_;
  std::optional<std::size_t> call_;
};

}  // namespace kiln::ir
