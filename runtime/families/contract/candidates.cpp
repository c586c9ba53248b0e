#include "runtime/families/contract/candidates.h"

#include <algorithm>
#include <memory>

#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/gathered.h"
#include "runtime/families/contract/phases.h"
#include "runtime/families/contract/thin.h"
#include "runtime/families/contract/unfold.h"

namespace kiln::contraction {
namespace {

void add_persistent(const Gemm& gemm, const Planning& planning, std::vector<Candidate>& all) {
  const std::optional<PersistentShape> shape = persistent_shape(gemm, planning.target);
  if (!shape) return;
  for (const PersistentConfig& config : persistent_configs(*shape, planning.target)) {
    all.push_back({config.name(), [&, shape = *shape, config](Scratch& scratch) {
                     return emit_persistent(gemm, shape, tuned(config, shape, planning), planning,
                                            scratch);
                   }});
  }
}

void add_tiled(const Gemm& gemm, const Planning& planning, std::vector<Candidate>& all) {
  const ProblemShape shape = problem_shape(gemm);
  const auto configs =
      std::make_shared<const std::vector<TiledConfig>>(tiled_configs(shape, planning.target));
  for (const TiledConfig& config : *configs) {
    all.push_back({config.name(), [&, shape, configs](Scratch& scratch) {
                     return emit_tiled(gemm, tuned(config, *configs, shape, planning), planning,
                                       scratch);
                   }});
  }
}

}  // namespace

std::vector<Candidate> candidates_for(const Gemm& gemm, const Planning& planning) {
  std::vector<Candidate> all;
  if (has_ragged_phases(gemm)) {
    all.push_back(
        {"phases", [&](Scratch& scratch) { return plan_phases(gemm, planning, scratch); }});
    add_thin(gemm, planning, all);
    return all;
  }
  add_persistent(gemm, planning, all);
  if (gemm.twin) return all;
  add_tiled(gemm, planning, all);
  if (const std::optional<AxisGroup> axes = axes_to_unfold(gemm)) {
    all.insert(unfolding_pays(gemm, *axes, planning.target) ? all.begin() : all.end(),
               {"unfolded", [&, axes](Scratch& scratch) {
                  return plan_unfolded(gemm, *axes, planning, scratch);
                }});
  }
  if (can_gather(gemm, planning.target)) {
    all.insert(
        prefers_gathered(gemm, planning.target) ? all.begin() : all.end(),
        {"gathered", [&](Scratch& scratch) { return plan_gathered(gemm, planning, scratch); }});
  }
  add_thin(gemm, planning, all);
  return all;
}

double usual_cycles(const Gemm& gemm, const Target& target) {
  if (const std::optional<PersistentShape> shape = persistent_shape(gemm, target))
    return persistent_configs(*shape, target).front().cycles;
  return std::ranges::min(tiled_configs(problem_shape(gemm), target), {}, &TiledConfig::cycles)
      .cycles;
}

}  // namespace kiln::contraction
