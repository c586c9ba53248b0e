// Products that are rewritten to take new constants: one with its scale in its weights, or several
// of one operand with their weights side by side.
#pragma once

#include <optional>
#include <vector>

#include "runtime/passes/constants/linear.h"

namespace kiln::passes::constants {

struct Packed {
  /// In the order of their products, and of their channels in the new one.
  std::vector<Linear> members;
  ir::Contract contract;
  ir::Value weights;
  std::optional<ir::Value> shift;
};

/// It adds the nodes of the new constants to the graph, where nothing reads them.
std::vector<Packed> pack_products(ir::Graph& graph, const Census& census);

/// Writes the new product into another graph, which has its operands. Gives each member's end.
std::vector<ir::Value> write_packed(const Packed& packed, const ir::Graph& from, const ops::Expr& x,
                                    ir::Value weights, std::optional<ir::Value> shift);

}  // namespace kiln::passes::constants
