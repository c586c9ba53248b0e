// How an elementwise functor's arguments settle on a dtype.
#pragma once

#include <vector>

#include "runtime/ops/formula/argument.h"

namespace kiln::ops {

enum class Typing {
  promoted,    ///< Operands and result have the promoted dtype. A number must fit it.
  wrapping,    ///< The same, but the operation is modular, so a number wraps.
  floating,    ///< The same, with float32 for integers and bool.
  comparison,  ///< Compared in a dtype that holds both sides; the result is bool.
  logical,     ///< Each operand on its own becomes bool.
};

/// PyTorch's rule. Tensors with axes outrank those of rank 0, which outrank bare numbers, and a
/// lower rank changes the dtype only by being of a higher kind.
DType result_type(const ir::Graph& graph, const std::vector<Argument>& arguments);

/// Of a sum or a product.
DType total_type(DType dtype);

/// What a variance is computed in. The squares of 64-bit integers add up to more than float32
/// holds.
DType spread_type(DType dtype);

/// An argument, ready to be converted to `dtype`.
Value value_of(ir::Graph& graph, const Argument& argument, DType dtype, bool wraps = false);

Value apply(ir::Graph& graph, const Functor& functor, Typing typing,
            const std::vector<Argument>& arguments);

/// The same, where the caller has settled on the dtype.
Value apply_as(ir::Graph& graph, const Functor& functor, DType dtype,
               const std::vector<Argument>& arguments, bool wraps = false);

}  // namespace kiln::ops
