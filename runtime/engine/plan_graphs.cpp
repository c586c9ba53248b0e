#include "runtime/engine/plan_graphs.h"

#include "runtime/core/error.h"
#include "runtime/core/scope_exit.h"
#include "runtime/engine/bound_plan.h"

namespace kiln {
namespace {

/// Building a graph costs as much as a few plain launches, so a stream makes so many first.
constexpr std::uint64_t launches_before_graph = 2;
/// After so many of the plan's launches on other streams, a stream is taken to be gone.
constexpr std::uint64_t launches_until_stale = 256;

template <class Visit>
void each_value(const BoundPlan& bound, const passes::Dispatch& kernel, const Visit& visit) {
  for (const KernelCall::AddressGap& gap : kernel.addresses) visit(bound.value_of(gap));
  for (const KernelCall::NumberGap& gap : kernel.numbers) visit(bound.value_of(gap));
}

}  // namespace

bool PlanGraphs::Recording::build(const BoundPlan& bound) {
  graph = bound.plan.driver->create_graph();
  if (graph == nullptr) return false;
  kernels = bound.each_launch([&](const KernelLaunch& kernel) { graph->append(kernel); });
  graph->instantiate();
  for (const passes::Dispatch& kernel : bound.plan.dispatches) {
    is_skipped_.push_back(bound.skips(kernel));
    if (!is_skipped_.back())
      each_value(bound, kernel, [&](std::uint64_t value) { values_.push_back(value); });
  }
  return true;
}

bool PlanGraphs::Recording::update(const BoundPlan& bound) {
  auto is_skipped = is_skipped_.begin();
  auto known = values_.begin();
  std::size_t place = 0;
  for (const passes::Dispatch& kernel : bound.plan.dispatches) {
    if (bound.skips(kernel) != *is_skipped) return false;
    if (*is_skipped++) continue;
    bool has_changed = false;
    each_value(bound, kernel, [&](std::uint64_t value) {
      has_changed |= std::exchange(*known++, value) != value;
    });
    if (has_changed) {
      bound.spell_out(kernel, place == 0,
                      [&](const KernelLaunch& launch) { graph->update(place, launch); });
    }
    ++place;
  }
  return true;
}

void PlanGraphs::Slot::give_to(StreamId owner) {
  stream = owner;
  misses = 0;
  recording = {};
}

bool PlanGraphs::Slot::prepare(const BoundPlan& bound) {
  try {
    if (recording.graph != nullptr && recording.update(bound)) {
      misses = 0;
      return true;
    }
    // It is built at this one count only, so a driver that has refused is not asked again.
    if (misses++ != launches_before_graph) return false;
    recording = {};
    if (!recording.build(bound)) return false;
    misses = 0;
    return true;
  } catch (const Error&) {
    // If the fault is a kernel's and not the graph's, its plain launch reports it.
    recording = {};
    misses = launches_before_graph + 1;
    return false;
  }
}

PlanGraphs::Slot* PlanGraphs::claim(StreamId stream) {
  const std::uint64_t now = ++launches_;
  const auto is_vacant = [&](const Slot& slot) {
    return slot.stream == 0 || slot.last_use + launches_until_stale < now;
  };
  auto* slot =
      std::ranges::find_if(slots_, [&](const Slot& each) { return each.stream == stream; });
  if (slot == slots_.end()) slot = std::ranges::find_if(slots_, is_vacant);
  if (slot == slots_.end() || slot->in_use.exchange(true)) return nullptr;
  // Another stream may have come between the search and the claim.
  if (slot->stream != stream && !is_vacant(*slot)) {
    slot->in_use = false;
    return nullptr;
  }
  if (slot->stream != stream) slot->give_to(stream);
  slot->last_use = now;
  return slot;
}

std::optional<std::size_t> PlanGraphs::launch(const BoundPlan& bound) {
  Slot* slot = claim(id_of(bound.stream));
  if (slot == nullptr) return std::nullopt;
  const ScopeExit release([slot] { slot->in_use = false; });
  if (!slot->prepare(bound)) return std::nullopt;
  const Recording& recording = slot->recording;
  recording.graph->launch(bound.stream);
  return recording.kernels;
}

void PlanGraphs::clear() {
  for (Slot& slot : slots_) {
    if (slot.in_use.exchange(true)) continue;
    slot.give_to(0);
    slot.in_use = false;
  }
}

}  // namespace kiln
