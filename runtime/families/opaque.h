// From an opaque operator to its family.
#pragma once

#include "runtime/families/kernel.h"
#include "runtime/ir/opaque.h"

namespace kiln {

struct OpaqueProblem : Operands {
  OpaqueCall call;

  std::vector<View*> views();
};

/// Whether its operands may have any strides, or must be row-major.
bool takes_strides(const OpaqueCall& call);
/// The (input, output) pairs that may be the very same memory.
std::vector<std::pair<std::size_t, std::size_t>> updates_in_place(const OpaqueCall& call);

Kernels plan_opaque(const OpaqueProblem& problem, const Planning& planning, Scratch& scratch);

}  // namespace kiln
