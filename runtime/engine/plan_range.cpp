#include "runtime/engine/plan_range.h"

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/engine/plan_graphs.h"

namespace kiln {
namespace {

constexpr std::size_t lengths_kept = 1024;
constexpr std::size_t lengths_with_graphs = 32;

}  // namespace

SharedPlan PlanRange::prepare(std::shared_ptr<Planner> planner, Computation computation) {
  const auto range = std::make_shared<PlanRange>(std::move(planner), std::move(computation));
  if (range->planner_->begin_range(range->computation_)) {
    const Survey survey = range->planner_->survey_range(range->computation_);
    range->workspace_bytes_ = survey.workspace_bytes;
    for (LoadedModule& module : range->planner_->load(survey))
      range->modules_.insert(std::move(module));
  }
  auto plan = std::make_shared<detail::PlanState>(*range->at(longest(range->computation_.lengths)));
  plan->range = range;
  return plan;
}

PlanRange::PlanRange(std::shared_ptr<Planner> planner, Computation computation)
    : planner_(std::move(planner)),
      computation_(std::move(computation)),
      plans_(lengths_kept),
      latest_(lengths_with_graphs) {}

std::size_t PlanRange::workspace_bytes() {
  const std::scoped_lock lock(survey_mutex_);
  if (!workspace_bytes_) workspace_bytes_ = planner_->survey_range(computation_).workspace_bytes;
  return *workspace_bytes_;
}

Lengths PlanRange::lengths_of(List<Operand> inputs) const {
  Lengths lengths;
  const auto read = [&](const Dims& wanted, const Dims& given) {
    for (std::size_t axis = 0; axis < std::min(wanted.size(), given.size()); ++axis) {
      if (const auto length = length_marked_by(wanted[axis], computation_.lengths.size()))
        lengths.try_emplace(computation_.lengths[*length].name, given[axis]);
    }
  };
  // A launch refuses whatever does not then match. An axis of extent 1 has no stride of its own.
  for (Dims TensorSpec::*part : {&TensorSpec::shape, &TensorSpec::strides}) {
    for (std::size_t i = 0; i < std::min(inputs.size(), computation_.inputs.size()); ++i) {
      const auto* wanted = std::get_if<TensorSpec>(&computation_.inputs[i]);
      const auto* given = std::get_if<Tensor>(&inputs[i]);
      if (wanted != nullptr && given != nullptr) read(wanted->*part, given->spec().*part);
    }
  }
  return lengths;
}

Dims PlanRange::values_of(const Lengths& lengths) const {
  std::vector<std::string_view> names;
  for (const NamedLength& length : computation_.lengths) names.push_back(length.name);
  for (const auto& given : lengths) {
    if (std::ranges::count(names, given.first) == 0) reject_unknown("length", given.first, names);
  }
  Dims values;
  for (const auto& [name, least, most] : computation_.lengths) {
    const auto given = lengths.find(name);
    if (given == lengths.end() && least < most) reject("the length {} needs a value", quote(name));
    const std::int64_t value = values.emplace_back(given != lengths.end() ? given->second : most);
    if (value < least || value > most)
      reject("the length {} is {}, outside its range from {} to {}", quote(name), value, least,
             most);
  }
  return values;
}

SharedPlan PlanRange::at(const Lengths& lengths) { return at(values_of(lengths)); }

SharedPlan PlanRange::at(const Dims& values) {
  const std::string_view key(reinterpret_cast<const char*>(values.data()),
                             values.size() * sizeof values[0]);
  {
    const std::scoped_lock lock(mutex_);
    if (const SharedPlan* known = latest_.find(key)) return *known;
  }
  SharedPlan plan = find_or_plan(key, values);
  std::unique_lock lock(mutex_);
  const std::optional<SharedPlan> oldest = latest_.insert(key, plan);
  lock.unlock();
  if (oldest && (*oldest)->is_chained()) (*oldest)->graphs->clear();
  return plan;
}

SharedPlan PlanRange::find_or_plan(std::string_view key, const Dims& values) {
  {
    const std::scoped_lock lock(mutex_);
    if (const SharedPlan* known = plans_.find(key)) return *known;
  }
  SharedPlan plan = at_place("at " + to_string(computation_.lengths, values),
                             [&] { return planner_->prepare_in_range(computation_.at(values)); });
  std::optional<SharedPlan> evicted;  // It is freed after the unlock.
  const std::scoped_lock lock(mutex_);
  modules_.insert(plan->modules.begin(), plan->modules.end());
  evicted = plans_.insert(key, plan);
  return plan;
}

}  // namespace kiln
