// The tensor that a persistent kernel stages: see kernel_templates/kiln/attention/staged.h.
#pragma once

#include <optional>

#include "runtime/families/kernel.h"
#include "runtime/ir/attention.h"

namespace kiln::attention {

/// A term of a score function that loads an element of its own for each query and key.
struct DenseLoad {
  std::size_t term;
  Placed tensor;
  /// In a better layout. It must serve several heads or sequences, and many scores.
  bool is_worth_a_copy = false;
};

/// Of those that can be staged, were they aligned, the one with the widest elements.
std::optional<DenseLoad> find_dense_load(const ScoreFunction& function, const Operands& operands);

/// The same with a tensor whose rows lie in aligned words, as cp.async needs. The kernel that makes
/// any copy goes to `kernels`. Nothing if the tensor is misaligned, and is not worth a copy.
std::optional<DenseLoad> for_staging(DenseLoad load, const Planning& planning, Scratch& scratch,
                                     Kernels& kernels);

}  // namespace kiln::attention
