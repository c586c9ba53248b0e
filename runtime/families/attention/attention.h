// The attention family: softmax(scores) v, without ever storing the scores.
//
// It has two kernels: a persistent one for sm_90, and a tiled one for every target. Either can
// split the keys among blocks, and a third then merges the splits. configs.h picks one and
// configures it, and emit.h writes it.
#pragma once

#include "runtime/families/kernel.h"
#include "runtime/ir/attention.h"

namespace kiln {

/// The operands may have any strides. Before the kernel come copies of any that TMA cannot load.
Kernels plan_attention(const Attention& call, const Operands& operands, const Planning& planning,
                       Scratch& scratch);
/// The same for a pass of its gradient, with backward_configs.h and backward_emit.h.
Kernels plan_attention_backward(const AttentionBackward& call, const Operands& operands,
                                const Planning& planning, Scratch& scratch);

}  // namespace kiln
