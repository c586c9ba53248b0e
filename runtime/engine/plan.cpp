#include "runtime/engine/plan.h"

#include <algorithm>

#include "runtime/backends/trace.h"
#include "runtime/core/handles.h"
#include "runtime/core/layout.h"
#include "runtime/core/overlap.h"
#include "runtime/core/scalar.h"
#include "runtime/engine/bound_plan.h"
#include "runtime/engine/folded.h"
#include "runtime/engine/meeting_spans.h"
#include "runtime/engine/plan_graphs.h"

namespace kiln {
namespace {

using detail::TensorState;

void check_spec(std::string_view role, std::size_t index, const TensorSpec& wanted,
                const TensorSpec& given) {
  if (!serves(given, wanted)) {
    reject("{} {} is {}, but the plan was prepared for {}", role, index, to_string(given),
           to_string(wanted));
  }
}

/// If the stream is being captured, its graph may use these tensors long after their handles go.
void lend_to_any_graph(Driver& driver, NativeStream stream, List<Operand> inputs,
                       List<Tensor> outputs) {
  std::optional<bool> capturing;
  const auto lend = [&](const Tensor* handle) {
    if (handle == nullptr || state_of(*handle).block == nullptr) return;
    if (!capturing) capturing = driver.is_capturing(stream);
    const TensorState& tensor = state_of(*handle);
    if (*capturing) tensor.stream->driver->memory().lend_to_graph(*tensor.block, stream);
  };
  for (const Operand& input : inputs) lend(std::get_if<Tensor>(&input));
  for (const Tensor& output : outputs) lend(&output);
}

/// Memory for one launch, which goes back in the order of its stream.
class Borrowed {
 public:
  Borrowed(Driver& driver, NativeStream stream) : driver_(driver), stream_(stream) {}
  Borrowed(const Borrowed&) = delete;
  Borrowed& operator=(const Borrowed&) = delete;
  ~Borrowed() {
    if (memory_ != nullptr) driver_.memory().give_back(memory_, stream_);
  }

  /// Only once.
  std::byte* take(std::size_t bytes) {
    return static_cast<std::byte*>(memory_ = driver_.memory().take(bytes, stream_));
  }

 private:
  Driver& driver_;
  NativeStream stream_;
  void* memory_ = nullptr;
};

/// Gives the address of each input's copy, and null for those that need none.
std::vector<void*> copy_inputs(std::span<const std::size_t> which, List<Operand> inputs,
                               Borrowed& memory, Driver& driver, NativeStream stream) {
  const auto tensor = [&](std::size_t input) -> const TensorState& {
    return state_of(std::get<Tensor>(inputs[input]));
  };
  const auto room = [&](std::size_t input) {
    return static_cast<std::size_t>(
        round_up(static_cast<std::int64_t>(tensor(input).bytes), widest_access));
  };
  std::size_t bytes = 0;
  for (const std::size_t input : which) bytes += room(input);
  std::byte* next = memory.take(bytes);
  std::vector<void*> copies(inputs.size());
  for (const std::size_t input : which) {
    copies[input] = std::exchange(next, next + room(input));
    driver.copy(copies[input], tensor(input).lowest, tensor(input).bytes, stream);
  }
  return copies;
}

}  // namespace

void detail::PlanState::check_specs(List<Operand> given_inputs, List<Tensor> given_outputs) const {
  if (given_inputs.size() != inputs.size() || given_outputs.size() != outputs.size()) {
    reject("the plan takes {} input(s) and {} output(s), and was given {} and {}", inputs.size(),
           outputs.size(), given_inputs.size(), given_outputs.size());
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto* wanted = std::get_if<TensorSpec>(&inputs[i]);
    const auto* given = std::get_if<Tensor>(&given_inputs[i]);
    if ((wanted == nullptr) != (given == nullptr)) {
      reject("the plan was prepared for input {} to be {}", i,
             wanted != nullptr ? "a tensor" : "a number");
    }
    if (wanted != nullptr) {
      check_spec("input", i, *wanted, state_of(*given).spec);
    } else if (kind_of(std::get<Scalar>(given_inputs[i])) > kind_of(std::get<Scalar>(inputs[i]))) {
      reject("input {} is {}, but the plan was prepared for a number like {}", i,
             to_string(std::get<Scalar>(given_inputs[i])), to_string(std::get<Scalar>(inputs[i])));
    }
  }
  check_outputs(given_outputs);
}

std::vector<Operand> detail::PlanState::with_constants(List<Operand> callers_inputs) const {
  const List<Operand> constants = folded ? folded->tensors : List<Operand>();
  if (callers_inputs.size() + constants.size() != inputs.size()) {
    reject("the plan takes {} input(s), and was given {}", inputs.size() - constants.size(),
           callers_inputs.size());
  }
  std::vector<Operand> all;
  all.reserve(inputs.size());
  all.insert(all.end(), callers_inputs.begin(), callers_inputs.end());
  all.insert(all.end(), constants.begin(), constants.end());
  return all;
}

void detail::PlanState::check_outputs(List<Tensor> given_outputs) const {
  for (std::size_t i = 0; i < outputs.size(); ++i)
    check_spec("output", i, outputs[i], state_of(given_outputs[i]).spec);
}

std::vector<std::size_t> detail::PlanState::check_memory(List<Operand> given_inputs,
                                                         List<Tensor> given_outputs) const {
  const std::size_t first_output = given_inputs.size();
  const std::size_t operands = first_output + given_outputs.size();
  const auto tensor_of = [&](std::size_t operand) -> const TensorState* {
    const Tensor* handle = operand < first_output ? std::get_if<Tensor>(&given_inputs[operand])
                                                  : &given_outputs[operand - first_output];
    return handle != nullptr ? &state_of(*handle) : nullptr;
  };
  for (std::size_t operand = 0; operand < operands; ++operand) {
    const TensorState* tensor = tensor_of(operand);
    if (tensor != nullptr && !tensor->stream->driver->same_device(*driver))
      reject("a tensor is on {}, and the call on {}", tensor->stream->driver->info().id,
             driver->info().id);
  }
  std::vector<std::size_t> overwritten;
  for_each_meeting(first_output, operands, tensor_of, [&](std::size_t other, std::size_t output) {
    using Outcome = passes::Aliasing::Outcome;
    const TensorState& a = *tensor_of(other);
    const TensorState& b = *tensor_of(output);
    if (other < first_output && a.lowest == b.lowest) {
      const Outcome outcome = aliasing.of(other, output);
      if (outcome == Outcome::right) return;
      if (updates_freely || (outcome == Outcome::overwritten && copies_overwritten))
        return overwritten.push_back(other);
    }
    if (!may_share_memory(a.spec, b.spec, b.lowest - a.lowest)) return;
    if (other >= first_output)
      reject("outputs {} and {} overlap", other - first_output, output - first_output);
    reject("output {} overlaps input {}, which would be overwritten before it is read; {}",
           output - first_output, other,
           copies_overwritten
               ? "a graph's output can be exactly its input's memory, unless a product writes over "
                 "its own operand"
               : "only an elementwise result can replace its input, element for element");
  });
  return overwritten;
}

std::size_t detail::PlanState::launch(List<Operand> given_inputs, List<Tensor> given_outputs,
                                      NativeStream stream, void* workspace) const {
  const TraceRange range(title);
  const std::vector<std::size_t> overwritten = check_memory(given_inputs, given_outputs);
  BoundPlan bound{*this, given_inputs, given_outputs, stream, workspace};
  // A refusal must come before the first kernel has written anything.
  for (std::size_t k = 1; k < dispatches.size(); ++k) {
    for (const KernelCall::NumberGap& gap : dispatches[k].numbers) bound.value_of(gap);
  }

  if (stream != nullptr) lend_to_any_graph(*driver, stream, given_inputs, given_outputs);
  Borrowed for_workspace(*driver, stream);
  Borrowed for_copies(*driver, stream);
  if (workspace == nullptr && workspace_bytes > 0)
    bound.workspace = for_workspace.take(workspace_bytes);
  if (!overwritten.empty())
    bound.copies = copy_inputs(overwritten, given_inputs, for_copies, *driver, stream);
  if (is_chained() && !driver->is_capturing(stream)) {
    if (const std::optional<std::size_t> launched = graphs->launch(bound)) return *launched;
  }
  return bound.each_launch([&](const KernelLaunch& kernel) { driver->launch(kernel, stream); });
}

}  // namespace kiln
