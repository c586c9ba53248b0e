#include "runtime/families/attention/attention.h"

#include "runtime/families/attention/emit.h"

namespace kiln {

Kernels plan_attention(const Attention& call, const Operands& operands, const Planning& planning,
                       Scratch& scratch) {
  const attention::Shape shape(call.scores, operands.inputs[0], operands.inputs[1],
                               operands.inputs[2]);
  return attention::emit(call, operands, shape, attention::choose_config(shape, planning), planning,
                         scratch);
}

}  // namespace kiln
