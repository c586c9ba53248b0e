// The family of users' operators. Its one template is the definition's.
//
// configs.h picks among the definition's candidates, and emit.h instantiates the kernel. Around it
// go the copies that give the kernel aligned tensors, and outputs their initial values.
#pragma once

#include "runtime/families/kernel.h"
#include "runtime/ir/opaque.h"

namespace kiln {

/// The (input, output) pairs of operands where the output starts as the input, and the kernel does
/// not take the input itself.
std::vector<std::pair<std::size_t, std::size_t>> updated_operands(const UserCall& call);

Kernels plan_user(const UserCall& call, const Operands& operands, const Planning& planning,
                  Scratch& scratch);

}  // namespace kiln
