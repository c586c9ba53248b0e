#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "runtime/core/fork.h"
#include "runtime/core/lru.h"
#include "runtime/engine/compilation.h"
#include "runtime/engine/plan.h"
#include "runtime/engine/survey.h"
#include "runtime/jit/background.h"
#include "runtime/ops/computation.h"
#include "runtime/request/recorder.h"

namespace kiln {

/// Gives each call the best kernels that the mode allows, and remembers the choice. Thread-safe.
class Planner {
 public:
  /// Under `auto`, a call that has been made this often is compiled exactly, in the background.
  static constexpr std::uint64_t hot_calls = 32;
  /// So that ever new shapes cannot keep a core busy, or flush the cache.
  static constexpr std::uint64_t most_promotions = 256;

  Planner(const Options& options, Log log, std::shared_ptr<Driver> driver, BinaryStore& store);

  /// The plan for a call. `describe` is called only if `key` is new or has just turned hot. Adds to
  /// `stats`, if given.
  template <class Describe>
  SharedPlan for_call(std::string_view key, Describe describe, Stats* stats = nullptr) {
    auto [plan, calls] = recall(key, stats);
    if (!plan) return plan_call(key, describe(), stats);
    if (calls == hot_calls && mode_ == Specialize::automatic && plan->variant != Variant::exact &&
        plan->may_be_promoted)
      promote(key, describe(), plan->variant);
    return std::move(plan);
  }

  /// A plan that will never be bettered.
  SharedPlan prepare(const Computation& computation);

  /// For a computation with lengths. The first checks and records it, and says whether there is a
  /// compiler to prepare for it. The last makes the kernels that were found ready.
  bool begin_range(const Computation& computation);
  Survey survey_range(const Computation& computation);
  std::vector<LoadedModule> load(const Survey& survey);
  /// For one value of each of those lengths.
  SharedPlan prepare_in_range(const Computation& bound);

  /// For the preludes that fold constants. The first makes all their kernels ready at once.
  std::vector<LoadedModule> load(std::span<const Source> sources);
  SharedPlan prepare_prelude(const ir::Program& prelude);

  /// Stores the computation's own tuning, for each of its kernels' problems.
  void store_tuning(const Computation& computation);

  LoadedModule compile(const Source& source);

  /// Keeps it loaded from now on.
  void pin(const SharedPlan& plan);

  Stats stats() const { return {compiled_, cache_hits_, promoted_, store_.compile_seconds()}; }
  /// Whether it belongs to the process that this one was forked from.
  bool inherited() const { return birth_.inherited(); }

 private:
  struct Remembered {
    SharedPlan plan;
    std::uint64_t calls = 0;
  };

  void check_not_inherited() const;
  Remembered recall(std::string_view key, Stats* stats);
  void remember(std::string_view key, SharedPlan plan);
  SharedPlan plan_call(std::string_view key, const Computation& computation, Stats* stats);
  void promote(std::string_view key, const Computation& computation, Variant present);
  SharedPlan choose(const Computation& computation, Compilation& compilation, Specialize mode,
                    Stats* stats);
  SharedPlan build(const Computation& computation, Compilation& compilation, Variant variant,
                   const Parallelism& parallelism, Stats* stats);
  /// With how many of them it compiled.
  std::pair<std::vector<LoadedModule>, std::size_t> obtain(std::span<const Source> sources,
                                                           const Parallelism& parallelism);
  void count(std::uint64_t compiled, std::uint64_t cache_hits, Stats* stats);

  Birth birth_;
  Specialize mode_;
  Parallelism parallelism_;
  std::filesystem::path command_;
  Log log_;
  std::shared_ptr<Driver> driver_;
  BinaryStore& store_;
  ModuleCache modules_;
  request::Recorder recorder_;
  std::mutex mutex_;
  Lru<Remembered> plans_;
  std::set<SharedPlan> pinned_;
  std::atomic<std::uint64_t> compiled_ = 0;
  std::atomic<std::uint64_t> cache_hits_ = 0;
  std::atomic<std::uint64_t> turned_hot_ = 0;
  std::atomic<std::uint64_t> promoted_ = 0;
  std::atomic<bool> warned_of_constants_ = false;
  /// Last, so that its task has ended before the rest goes.
  Background background_;
};

}  // namespace kiln
