#include "runtime/engine/bound_plan.h"

#include "runtime/core/handles.h"
#include "runtime/engine/tensor.h"

namespace kiln {

void* BoundPlan::address_of(std::size_t buffer) const {
  if (buffer < copies.size() && copies[buffer] != nullptr) return copies[buffer];
  if (buffer < inputs.size()) return state_of(std::get<Tensor>(inputs[buffer])).lowest;
  if (buffer == fault_buffer) return plan.driver->faults().claim(stream);
  buffer -= inputs.size();
  return buffer < outputs.size() ? state_of(outputs[buffer]).lowest : workspace;
}

/// An input may be an output's memory too, but then its last read comes before the first write.
bool BoundPlan::may_read_early(const passes::Dispatch& kernel) const {
  return std::ranges::all_of(kernel.early_read->addresses, [&](std::size_t address) {
    return kernel.addresses[address].buffer < inputs.size();
  });
}

}  // namespace kiln
