#pragma once

#include <kiln/plan.h>

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "runtime/jit/module_cache.h"
#include "runtime/passes/assign_memory.h"
#include "runtime/passes/configure.h"

namespace kiln {

class PlanGraphs;
class PlanRange;
struct Folded;

struct detail::PlanState : ir::Signature {
  /// Refuses operands that are not what the plan was made for.
  void check_specs(List<Operand> given_inputs, List<Tensor> given_outputs) const;
  void check_outputs(List<Tensor> given_outputs) const;
  /// The caller's inputs, and then the folded constants.
  std::vector<Operand> with_constants(List<Operand> callers_inputs) const;
  /// For operands that are known to match. Gives how many kernels it launched.
  std::size_t launch(List<Operand> given_inputs, List<Tensor> given_outputs, NativeStream stream,
                     void* workspace) const;

  /// Whether its kernels go as one driver graph, and may each start before the one ahead ends.
  bool is_chained() const { return graphs != nullptr; }

  /// For a profiler.
  std::string title;
  std::shared_ptr<Driver> driver;
  passes::Variant variant = passes::Variant::exact;
  /// Whether a call by name may move on to exact kernels.
  bool may_be_promoted = true;
  std::vector<passes::Dispatch> dispatches;
  /// One for each source.
  std::vector<LoadedModule> modules;
  /// Null for a plan of one operator, or of few kernels. They must end before the modules do.
  std::shared_ptr<PlanGraphs> graphs;
  std::size_t workspace_bytes = 0;
  passes::Aliasing aliasing;
  /// Whether an input is copied if an output would overwrite it too soon, or the launch is refused.
  /// The caller can tell what one operator does, but not how a graph is cut into kernels.
  bool copies_overwritten = false;
  /// Whether even a product's operand is copied rather than refused.
  bool updates_freely = false;
  /// The constants that follow the caller's inputs, if it has any.
  std::shared_ptr<const Folded> folded;
  /// For a graph with named lengths. The rest is then its plan at the longest.
  std::shared_ptr<PlanRange> range;
  /// For a prepared request: see Computation::literals. A launch that passes other numbers there
  /// takes the plan for any numbers, which is made when it is first needed.
  std::map<std::size_t, Scalar> literals;
  std::function<std::shared_ptr<const PlanState>()> for_any_numbers;

 private:
  /// Gives the inputs that must be copied first.
  std::vector<std::size_t> check_memory(List<Operand> given_inputs,
                                        List<Tensor> given_outputs) const;
};

using SharedPlan = std::shared_ptr<const detail::PlanState>;

}  // namespace kiln
