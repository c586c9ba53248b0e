#include "runtime/families/select/select.h"

#include "runtime/core/layout.h"
#include "runtime/families/select/emit.h"
#include "runtime/families/space.h"

namespace kiln {

Kernels plan_select(const Selection& selection, const Operands& operands, const Planning& planning,
                    Scratch& scratch) {
  const Placed& input = operands.inputs[0];
  SelectRound round{.selection = selection,
                    .rows = input.shape[0],
                    .length = input.shape[1],
                    .k = operands.outputs[0].shape[1],
                    .from = {input.view, {}},
                    .narrow_indices = fits_32_bits(element_count(input.shape))};
  for (Kernels kernels;;) {
    const SelectConfig config = choose_select_config(round, planning.target);
    const Dims shape = {round.rows, config.segments * round.k};
    const bool last = config.segments == 1;
    round.to.keys = last ? operands.outputs[0].view : scratch.allocate(input.view.dtype, shape);
    round.to.positions = last ? operands.outputs[1].view : scratch.allocate(DType::int64, shape);
    kernels.push_back(emit_select(round, config, planning));
    if (last) return kernels;
    round.from = round.to;
    round.length = shape[1];
  }
}

}  // namespace kiln
