#pragma once

#include <kiln/length.h>

#include <mutex>
#include <set>

#include "runtime/core/lru.h"
#include "runtime/engine/planner.h"

namespace kiln {

/// A graph with named lengths. It plans for each value as that comes, from kernels that are ready.
/// Thread-safe.
class PlanRange {
 public:
  /// A plan that serves every length in the computation's ranges. Where nothing can be compiled,
  /// there is nothing to do ahead, and each kernel is loaded when a length needs it.
  static SharedPlan prepare(std::shared_ptr<Planner> planner, Computation computation);

  PlanRange(std::shared_ptr<Planner> planner, Computation computation);

  /// Those that stand in the inputs' shapes or strides.
  Lengths lengths_of(List<Operand> inputs) const;
  SharedPlan at(const Lengths& lengths);
  /// The most that any length needs. Finding that takes a plan for each, unless prepare() has made
  /// those.
  std::size_t workspace_bytes();

 private:
  Dims values_of(const Lengths& lengths) const;
  SharedPlan at(const Dims& values);
  SharedPlan find_or_plan(std::string_view key, const Dims& values);

  std::shared_ptr<Planner> planner_;
  Computation computation_;
  std::mutex survey_mutex_;
  std::optional<std::size_t> workspace_bytes_;
  std::mutex mutex_;
  Lru<SharedPlan> plans_;
  /// The latest of them. Only these keep their driver graphs.
  Lru<SharedPlan> latest_;
  /// They outlast the plans, which a captured graph may replay long after those have dropped out.
  std::set<LoadedModule> modules_;
};

}  // namespace kiln
