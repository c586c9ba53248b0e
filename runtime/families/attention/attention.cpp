#include "runtime/families/attention/attention.h"

#include "runtime/core/layout.h"
#include "runtime/families/attention/backward_emit.h"
#include "runtime/families/attention/dense_load.h"
#include "runtime/families/attention/emit.h"

namespace kiln {

Kernels plan_attention(const Attention& call, const Operands& operands, const Planning& planning,
                       Scratch& scratch) {
  attention::Shape shape(call.scores, operands.inputs[0], operands.inputs[1], operands.inputs[2]);
  if (const auto dense = attention::find_dense_load(call.scores, operands))
    shape.dense_bytes = bytes_per_element(dense->tensor.view.dtype);
  return attention::emit(call, operands, shape, attention::choose_config(shape, planning), planning,
                         scratch);
}

Kernels plan_attention_backward(const AttentionBackward& call, const Operands& operands,
                                const Planning& planning, Scratch& scratch) {
  const attention::Shape shape(call.scores, operands.inputs[0], operands.inputs[1],
                               operands.inputs[2]);
  return attention::emit(call, operands, shape, attention::choose_config(call, shape, planning),
                         planning, scratch);
}

}  // namespace kiln
