#include "runtime/families/contract/candidates.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "runtime/core/dtype.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/gathered.h"
#include "runtime/families/contract/gemv.h"
#include "runtime/families/contract/phases.h"
#include "runtime/families/contract/thin.h"
#include "runtime/families/contract/unfold.h"

namespace kiln::contraction {
namespace {

constexpr double no_kernel = std::numeric_limits<double>::infinity();

/// Gives the cycles that the best is expected to take.
double add_persistent(const Gemm& gemm, const std::optional<PersistentShape>& shape,
                      const Planning& planning, std::vector<Candidate>& all) {
  if (!shape) return no_kernel;
  const auto kept = std::make_shared<const std::pair<Gemm, PersistentShape>>(gemm, *shape);
  const std::vector<PersistentConfig> configs = persistent_configs(*shape, planning.target);
  for (const PersistentConfig& config : configs) {
    all.push_back({config.name(),
                   [&planning, kept, config](Scratch& scratch) {
                     const auto& [own, described] = *kept;
                     return emit_persistent(own, described, tuned(config, described, planning),
                                            planning, scratch);
                   },
                   true});
  }
  return configs.front().cycles;
}

/// The tiled kernels sum float8 more exactly than wgmma does, and a small product has little to
/// gain.
bool is_small_float8(const Gemm& gemm) {
  constexpr double most_products = 0x1p24;
  return is_float8(gemm.dtype()) &&
         static_cast<double>(gemm.output_elements()) * static_cast<double>(gemm.size(gemm.k)) <=
             most_products;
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

void add_gemv(const Gemm& gemm, const Planning& planning, std::vector<Candidate>& all) {
  if (!allows_gemv(gemm)) return;
  add_candidate(all, prefers_gemv(gemm, planning.target),
                {"gemv", [&](Scratch& scratch) { return plan_gemv(gemm, planning, scratch); }});
}

}  // namespace

void add_candidate(std::vector<Candidate>& all, bool is_preferred, Candidate candidate) {
  all.insert(is_preferred ? all.begin() : all.end(), std::move(candidate));
}

std::vector<Candidate> candidates_for(const Gemm& gemm, const Planning& planning) {
  std::vector<Candidate> all;
  if (has_ragged_phases(gemm)) {
    const std::optional<PhasedGemm> phased = with_phases_as_batch(gemm);
    const double cycles =
        phased ? add_persistent(phased->gemm, persistent_shape(*phased, planning.target), planning,
                                all)
               : no_kernel;
    all.push_back(
        {"phases", [&](Scratch& scratch) { return plan_phases(gemm, planning, scratch); }});
    add_thin(gemm, planning, cycles, all);
    return all;
  }
  const double cycles =
      add_persistent(gemm, persistent_shape(gemm, planning.target), planning, all);
  if (gemm.twin) {
    add_gemv(gemm, planning, all);
    return all;
  }
  const auto persistent = static_cast<std::ptrdiff_t>(all.size());
  add_tiled(gemm, planning, all);
  if (is_small_float8(gemm)) std::rotate(all.begin(), all.begin() + persistent, all.end());
  const std::optional<AxisGroup> axes = axes_to_unfold(gemm);
  const bool unfolds = axes && unfolding_pays(gemm, *axes, planning.target);
  if (axes) {
    add_candidate(all, unfolds, {"unfolded", [&, axes](Scratch& scratch) {
                                   return plan_unfolded(gemm, *axes, planning, scratch);
                                 }});
  }
  if (can_gather(gemm, planning.target)) {
    add_candidate(
        all, prefers_gathered(gemm, unfolds, planning.target),
        {"gathered", [&](Scratch& scratch) { return plan_gathered(gemm, planning, scratch); }});
  }
  add_thin(gemm, planning, cycles, all);
  add_gemv(gemm, planning, all);
  return all;
}

bool prefers_persistent(const Gemm& gemm, const Target& target) {
  Tunables defaults([](Tunable& /*tunable*/) {});
  return candidates_for(gemm, {target, true, defaults}).front().is_persistent;
}

double usual_cycles(const Gemm& gemm, const Target& target) {
  if (const std::optional<PersistentShape> shape = persistent_shape(gemm, target))
    return persistent_configs(*shape, target).front().cycles;
  return std::ranges::min(tiled_configs(problem_shape(gemm), target), {}, &TiledConfig::cycles)
      .cycles;
}

}  // namespace kiln::contraction
