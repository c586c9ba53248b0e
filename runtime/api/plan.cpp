#include <algorithm>

#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/engine/plan_range.h"
#include "runtime/engine/stream.h"

namespace kiln {

const std::vector<TensorSpec>& Plan::outputs() const { return state_of(*this).outputs; }

std::size_t Plan::workspace_bytes() const {
  const detail::PlanState& plan = state_of(*this);
  return plan.range ? plan.range->workspace_bytes() : plan.workspace_bytes;
}

Lengths Plan::lengths_of(List<Operand> inputs) const {
  const detail::PlanState& plan = state_of(*this);
  return plan.range ? plan.range->lengths_of(inputs) : Lengths();
}

Plan Plan::at(const Lengths& lengths) const {
  const detail::PlanState& plan = state_of(*this);
  if (plan.range) return make_handle<Plan>(plan.range->at(lengths));
  if (!lengths.empty()) reject("the plan has no length named {}", quote(lengths.begin()->first));
  return *this;
}

void Plan::launch(List<Operand> inputs, List<Tensor> outputs, const Stream& stream,
                  void* workspace) const {
  const detail::PlanState& plan = state_of(*this);
  if (plan.range) return at(lengths_of(inputs)).launch(inputs, outputs, stream, workspace);
  std::vector<Operand> with_constants;
  if (plan.folded) inputs = with_constants = plan.with_constants(inputs);
  plan.check_specs(inputs, outputs);
  if (alignment_of(reinterpret_cast<std::uintptr_t>(workspace)) < widest_access) {
    reject("the workspace at {} is not aligned to {} bytes", workspace, widest_access);
  }
  const NativeStream native = native_stream(stream, *plan.driver);
  const auto is_as_written = [&](const auto& literal) {
    return number_of(std::get<Scalar>(inputs[literal.first])) == number_of(literal.second);
  };
  if (std::ranges::all_of(plan.literals, is_as_written)) {
    plan.launch(inputs, outputs, native, workspace);
  } else {
    // It may need more than the caller's workspace.
    const SharedPlan other = plan.for_any_numbers();
    other->launch(inputs, outputs, native,
                  other->workspace_bytes <= plan.workspace_bytes ? workspace : nullptr);
  }
}

}  // namespace kiln
