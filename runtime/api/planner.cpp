#include "runtime/api/planner.h"

namespace kiln {
namespace {

using graph::Variant;

constexpr std::size_t plans_kept = 4096;

}  // namespace

Planner::Planner(const Options& options, std::shared_ptr<Driver> driver, BinaryStore& store)
    : mode_(*options.specialize),
      driver_(std::move(driver)),
      modules_(driver_, store),
      plans_(plans_kept) {}

void Planner::count(std::uint64_t compiled, std::uint64_t cache_hits, Stats* stats) {
  if (compiled > 0) compiled_ += compiled;
  cache_hits_ += cache_hits;
  if (stats != nullptr) *stats = {stats->compiled + compiled, stats->cache_hits + cache_hits};
}

std::shared_ptr<detail::PlanState> Planner::schedule(const graph::Program& program,
                                                     Variant variant) const {
  auto plan = std::make_shared<detail::PlanState>();
  plan->driver = driver_;
  plan->inputs = program.inputs;
  plan->outputs = program.outputs;
  plan->variant = variant;
  plan->schedule = graph::schedule(program, driver_->target(), variant);
  return plan;
}

SharedPlan Planner::find(const graph::Program& program, Variant variant, Stats* stats) {
  const auto plan = schedule(program, variant);
  for (const Kernel& kernel : plan->schedule.kernels) {
    if (!plan->modules.emplace_back(modules_.find(kernel.source))) return nullptr;
  }
  count(0, plan->modules.size(), stats);
  return plan;
}

SharedPlan Planner::build(const graph::Program& program, Variant variant, Stats* stats) {
  const auto plan = schedule(program, variant);
  for (const Kernel& kernel : plan->schedule.kernels) {
    const ModuleCache::Obtained obtained = modules_.obtain(kernel.source);
    plan->modules.push_back(obtained.module);
    count(obtained.compiled ? 1 : 0, obtained.compiled ? 0 : 1, stats);
  }
  return plan;
}

SharedPlan Planner::recall(std::string_view key, Stats* stats) {
  const std::scoped_lock lock(mutex_);
  const SharedPlan* plan = plans_.find(key);
  if (plan == nullptr) return nullptr;
  count(0, (*plan)->modules.size(), stats);
  return *plan;
}

SharedPlan Planner::plan_call(std::string_view key, const Computation& computation, Stats* stats) {
  const graph::Program program = lower(computation);
  SharedPlan plan = mode_ == Specialize::automatic ? find(program, Variant::exact, stats) : nullptr;
  if (!plan)
    plan = build(program, mode_ == Specialize::exact ? Variant::exact : Variant::dynamic, stats);
  std::optional<SharedPlan> evicted;
  const std::scoped_lock lock(mutex_);
  evicted = plans_.insert(key, plan);
  return plan;
}

SharedPlan Planner::prepare(const Computation& computation) {
  return build(lower(computation), mode_ == Specialize::dynamic ? Variant::dynamic : Variant::exact,
               nullptr);
}

LoadedModule Planner::compile(const Source& source) {
  const ModuleCache::Obtained obtained = modules_.obtain(source);
  count(obtained.compiled ? 1 : 0, obtained.compiled ? 0 : 1, nullptr);
  return obtained.module;
}

}  // namespace kiln
