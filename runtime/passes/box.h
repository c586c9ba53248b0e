// Boxes of a tensor's indices, and how a node's box maps to those of its operands.
#pragma once

#include <optional>
#include <vector>

#include "runtime/ir/graph.h"

namespace kiln::passes {

/// Along each axis, `extents` indices from `first` on. None is empty.
struct Box {
  Dims first;
  Dims extents;

  static Box whole(const Dims& shape) { return {Dims(shape.size()), shape}; }

  bool contains(const Box& other) const;
  /// The least that contains both.
  Box joined(const Box& other) const;
  bool operator==(const Box&) const = default;
};

/// A node that computes one box of another, from a box of each of that one's operands.
struct NodeInBox {
  ir::Node node;
  std::vector<Box> operands;
};

/// Nothing, if a node of its kind cannot be cut there.
std::optional<NodeInBox> part_of(const ir::Graph& graph, const ir::Node& node, const Box& box);

}  // namespace kiln::passes
