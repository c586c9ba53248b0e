#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "runtime/api/plan.h"
#include "runtime/core/lru.h"
#include "runtime/ops/computation.h"

namespace kiln {

/// Gives each call the best kernels that the mode allows, and remembers the choice. Thread-safe.
class Planner {
 public:
  Planner(const Options& options, std::shared_ptr<Driver> driver, BinaryStore& store);

  /// The plan for a call. `describe` is called only if `key` is new. Adds to `stats`, if given.
  template <class Describe>
  SharedPlan for_call(std::string_view key, Describe describe, Stats* stats = nullptr) {
    if (SharedPlan plan = recall(key, stats)) return plan;
    return plan_call(key, describe(), stats);
  }

  /// A plan that will never be bettered.
  SharedPlan prepare(const Computation& computation);

  LoadedModule compile(const Source& source);

  Stats stats() const { return {compiled_, cache_hits_}; }

 private:
  SharedPlan recall(std::string_view key, Stats* stats);
  SharedPlan plan_call(std::string_view key, const Computation& computation, Stats* stats);
  std::shared_ptr<detail::PlanState> schedule(const graph::Program& program,
                                              graph::Variant variant) const;
  /// Null unless all its kernels are stored.
  SharedPlan find(const graph::Program& program, graph::Variant variant, Stats* stats);
  SharedPlan build(const graph::Program& program, graph::Variant variant, Stats* stats);
  void count(std::uint64_t compiled, std::uint64_t cache_hits, Stats* stats);

  Specialize mode_;
  std::shared_ptr<Driver> driver_;
  ModuleCache modules_;
  std::mutex mutex_;
  Lru<SharedPlan> plans_;
  std::atomic<std::uint64_t> compiled_ = 0;
  std::atomic<std::uint64_t> cache_hits_ = 0;
};

}  // namespace kiln
