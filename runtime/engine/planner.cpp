#include "runtime/engine/planner.h"

#include <algorithm>

#include "runtime/core/text.h"
#include "runtime/engine/bind_arguments.h"
#include "runtime/engine/data_lengths.h"
#include "runtime/engine/plan_graphs.h"
#include "runtime/jit/workers.h"

namespace kiln {
namespace {

constexpr std::size_t plans_kept = 4096;
/// A vendor's compiler scales to about this many threads. Past that, workers repay their start.
constexpr std::size_t most_kernels_on_threads = 4;
/// With fewer, updating a driver graph can cost more than launching them.
constexpr std::size_t least_chained_kernels = 4;

/// Its first few operators.
std::string title_of(const Computation& computation) {
  std::vector<std::string_view> names;
  for (const Computation::Step& step : computation.steps) {
    if (names.size() < 8) names.push_back(step.op);
  }
  return "kiln " + join(names, "+");
}

bool reports_faults(const passes::Dispatch& dispatch) {
  return std::ranges::count(dispatch.addresses, fault_buffer, &KernelCall::AddressGap::buffer) > 0;
}

}  // namespace

Planner::Planner(const Options& options, Log log, std::shared_ptr<Driver> driver,
                 BinaryStore& store)
    : mode_(*options.specialize),
      parallelism_(Parallelism::of(options)),
      command_(*options.command),
      log_(std::move(log)),
      driver_(std::move(driver)),
      store_(store),
      modules_(driver_, store),
      recorder_(options, log_),
      plans_(plans_kept) {}

void Planner::check_not_inherited() const {
  if (inherited())
    fail(ErrorKind::unavailable,
         "this Runtime was made before a fork; the child needs one of its own");
}

void Planner::count(std::uint64_t compiled, std::uint64_t cache_hits, Stats* stats) {
  if (compiled > 0) compiled_ += compiled;
  cache_hits_ += cache_hits;
  if (stats == nullptr) return;
  stats->compiled += compiled;
  stats->cache_hits += cache_hits;
}

std::pair<std::vector<LoadedModule>, std::size_t> Planner::obtain(std::span<const Source> sources,
                                                                  const Parallelism& parallelism) {
  std::vector<LoadedModule> modules(sources.size());
  std::vector<std::size_t> missing;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (sources.size() == 1 || !(modules[i] = modules_.find(sources[i], Origin::disk)))
      missing.push_back(i);
  }
  // The host's compiler is a process of its own anyway.
  const bool wants_workers = parallelism.jobs != 1 && missing.size() > most_kernels_on_threads &&
                             driver_->target().backend != Backend::host;
  std::atomic<std::size_t> compiled = 0;
  compile_in_parallel(missing.size(), parallelism, wants_workers ? command_ : "",
                      [&](std::size_t index, CompileWorker* worker) {
                        const ModuleCache::Obtained obtained =
                            modules_.obtain(sources[missing[index]], worker);
                        modules[missing[index]] = obtained.module;
                        if (obtained.compiled) ++compiled;
                      });
  return {std::move(modules), compiled.load()};
}

SharedPlan Planner::build(const Computation& computation, Compilation& compilation, Variant variant,
                          const Parallelism& parallelism, Stats* stats) {
  for (const std::string& warning : compilation.warnings(variant)) log_.warn(warning);
  Executable& executable = compilation.executable(variant);
  if (std::ranges::any_of(executable.dispatches, reports_faults)) driver_->expect_faults();
  auto [modules, compiled] = obtain(executable.kernels.sources, parallelism);
  count(compiled, executable.dispatches.size() - compiled, stats);
  for (passes::Dispatch& dispatch : executable.dispatches) {
    const detail::FunctionState& function = modules[dispatch.source]->functions.front();
    bind_arguments(dispatch, function.kernel, function.types);
  }

  auto plan = std::make_shared<detail::PlanState>();
  static_cast<ir::Signature&>(*plan) = compilation.signature();
  plan->title = title_of(computation);
  plan->driver = driver_;
  plan->variant = variant;
  plan->may_be_promoted = !computation.names_lengths;
  plan->dispatches = std::move(executable.dispatches);
  plan->modules = std::move(modules);
  // One operator's kernels stay apart, so that a profiler shows each one's own time.
  if (computation.steps.size() > 1 && plan->dispatches.size() >= least_chained_kernels)
    plan->graphs = std::make_shared<PlanGraphs>();
  plan->workspace_bytes = executable.workspace_bytes;
  plan->aliasing = std::move(executable.aliasing);
  plan->copies_overwritten = computation.steps.size() > 1;
  plan->updates_freely = computation.updates_freely;
  plan->folded = computation.folded;
  return plan;
}

SharedPlan Planner::choose(const Computation& computation, Compilation& compilation,
                           Specialize mode, Stats* stats) {
  const auto is_stored = [&](const Source& source, Origin furthest) {
    return modules_.find(source, furthest) != nullptr;
  };
  const std::optional<Variant> found = compilation.find_variant(mode, store_, is_stored);
  // It may have been warmed with other constants, or from a record that has only their kinds.
  if (!found && compilation.depends_on_constants() && !store_.can_compile(driver_->target())) {
    StoredTunings stored(store_);
    Compilation general(computation.for_any_numbers(), driver_->target(), stored);
    if (const std::optional<Variant> variant = general.find_variant(mode, store_, is_stored)) {
      if (!warned_of_constants_.exchange(true)) {
        log_.warn(
            "the attention kernel for a graph's constants is missing, so a slower one for any "
            "constants runs; record the program and warm it again");
      }
      return build(computation, general, *variant, parallelism_, stats);
    }
  }
  return build(computation, compilation, found.value_or(variant_to_compile(mode)), parallelism_,
               stats);
}

Planner::Remembered Planner::recall(std::string_view key, Stats* stats) {
  check_not_inherited();
  const std::scoped_lock lock(mutex_);
  Remembered* found = plans_.find(key);
  if (found == nullptr) return {};
  ++found->calls;
  count(0, found->plan->dispatches.size(), stats);
  return *found;
}

void Planner::remember(std::string_view key, SharedPlan plan) {
  std::optional<Remembered> evicted;  // Unloading waits for the device, so it follows the unlock.
  const std::scoped_lock lock(mutex_);
  evicted = plans_.insert(key, {std::move(plan), 1});
}

void Planner::pin(const SharedPlan& plan) {
  const std::scoped_lock lock(mutex_);
  pinned_.insert(plan);
}

SharedPlan Planner::plan_call(std::string_view key, const Computation& computation, Stats* stats) {
  StoredTunings stored(store_);
  Compilation compilation(computation, driver_->target(), stored);
  recorder_.add(computation, compilation.signature());
  SharedPlan plan = choose(computation, compilation, mode_, stats);
  remember(key, plan);
  return plan;
}

void Planner::promote(std::string_view key, const Computation& computation, Variant present) {
  if (!store_.can_compile(driver_->target())) return;
  // Past the cap, a hot call still gets the kernel for its alignment; there are few of those.
  const Variant wanted = turned_hot_++ < most_promotions ? Variant::exact : Variant::dynamic;
  if (wanted == present) return;
  background_.post([this, key = std::string(key), computation, wanted] {
    try {
      StoredTunings stored(store_);
      Compilation compilation(computation, driver_->target(), stored);
      remember(key, build(computation, compilation, wanted, {.jobs = 1}, nullptr));
      if (wanted == Variant::exact) ++promoted_;
    } catch (const std::exception& error) {
      log_.warn(fmt::format("a hot call keeps its general kernel: {}", error.what()));
    }
  });
}

SharedPlan Planner::prepare(const Computation& computation) {
  check_not_inherited();
  StoredTunings stored(store_);
  Compilation compilation(computation, driver_->target(), stored);
  require_fixed_lengths(compilation.signature().counted);
  recorder_.add(computation, compilation.signature());
  return choose(computation, compilation,
                mode_ == Specialize::automatic ? Specialize::exact : mode_, nullptr);
}

bool Planner::begin_range(const Computation& computation) {
  check_not_inherited();
  const ir::Program longest = lower(computation.at_longest(), driver_->target().wave_size);
  require_fixed_lengths(longest.counted);
  recorder_.add(computation, longest);
  return store_.can_compile(driver_->target());
}

Survey Planner::survey_range(const Computation& computation) {
  check_not_inherited();
  StoredTunings stored(store_);
  // The workspace must do for whichever kernels choose() takes.
  const bool can_compile = store_.can_compile(driver_->target());
  return survey(computation, can_compile ? Constants::as_given : Constants::any, driver_->target(),
                stored, parallelism_, log_);
}

std::vector<LoadedModule> Planner::load(const Survey& survey) {
  std::vector<Source> sources;
  for (const Survey::Need& need : survey.kernels) sources.push_back(need.source);
  return load(sources);
}

SharedPlan Planner::prepare_prelude(const ir::Program& prelude) {
  Compilation compilation(prelude, driver_->target());
  return build({}, compilation, Variant::dynamic, parallelism_, nullptr);
}

std::vector<LoadedModule> Planner::load(std::span<const Source> sources) {
  check_not_inherited();
  auto [modules, compiled] = obtain(sources, parallelism_);
  count(compiled, sources.size() - compiled, nullptr);
  return std::move(modules);
}

SharedPlan Planner::prepare_in_range(const Computation& bound) {
  check_not_inherited();
  StoredTunings stored(store_);
  Compilation compilation(bound, driver_->target(), stored);
  return choose(bound, compilation, Specialize::dynamic, nullptr);
}

void Planner::store_tuning(const Computation& computation) {
  StoredTunings stored(store_);
  Compilation compilation(computation, driver_->target(), stored);
  bool is_stored = store_.has_disk();
  for (const auto& [problem, tuning] : compilation.executable(Variant::exact).kernels.tunings)
    is_stored = is_stored &&
                store_.put_value(tuning_key(problem, driver_->target()), encode_tuning(tuning));
  if (!is_stored)
    fail(ErrorKind::io, "the tuning was not stored: the disk cache is off, or cannot be written");
}

LoadedModule Planner::compile(const Source& source) {
  check_not_inherited();
  recorder_.add(source);
  const ModuleCache::Obtained obtained = modules_.obtain(source);
  count(obtained.compiled ? 1 : 0, obtained.compiled ? 0 : 1, nullptr);
  return obtained.module;
}

}  // namespace kiln
