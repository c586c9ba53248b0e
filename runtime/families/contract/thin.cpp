#include "runtime/families/contract/thin.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/persistent_cost.h"

namespace kiln::contraction {
namespace {

/// The batched kernel is an option while m, n and k are no larger.
constexpr std::int64_t most_batched_side = 32;

// Rules of thumb for an H100.

/// From this many weights in a tap of a group on, the group fills a tile.
constexpr std::int64_t least_tiled_group_weights = 64 * 64;
/// With only one group, the grouped kernels take so much longer than their model says.
constexpr double lone_group_factor = 1.3;
constexpr double lone_gradient_factor = 1.5;
constexpr std::int64_t most_light_products = 9;
/// With fewer matrices, it is quicker to give each a block.
constexpr std::int64_t least_batched_matrices = 256;

bool allows_batched(const Gemm& gemm) {
  const auto is_plain = [&](std::size_t number) {
    const Addressing operand = gemm.addressing(number);
    return !operand.is_guarded() && operand.runs(gemm.mn(number)).size() == 1 &&
           operand.runs(gemm.k).size() == 1;
  };
  return gemm.size(gemm.batch) > 1 &&
         std::max({gemm.size(gemm.m), gemm.size(gemm.n), gemm.size(gemm.k)}) <= most_batched_side &&
         is_plain(0) && is_plain(1);
}

/// Where the batch is innermost, the direct kernel's accesses are coalesced, and these are not.
bool prefers_batched(const Gemm& gemm) {
  const auto is_innermost = [&](const View& view) {
    const std::vector<std::size_t> axes = axes_by_stride(gemm.shape, view);
    return axes.empty() || axes[0] < gemm.batch.end;
  };
  return gemm.size(gemm.batch) >= least_batched_matrices &&
         !is_innermost(gemm.addressing(0).data()) && !is_innermost(gemm.addressing(1).data());
}

/// The grouped kernel gathers an image whose channels are not last. For a small 2-D depthwise
/// filter, that takes longer than the direct kernel's arithmetic.
bool prefers_grouped(const Gemm& gemm, const GroupedShape& shape) {
  const bool is_light = !shape.channels_last && !shape.is_filter_gradient && shape.phases() == 1 &&
                        shape.images.own && shape.outputs.extent == 1 &&
                        shape.products() <= most_light_products;
  return shape.inputs.extent * shape.outputs.extent < least_tiled_group_weights &&
         !(is_light && prefers_direct(gemm));
}

/// On the scale of the persistent kernel's model.
double whole_cycles(const Gemm& gemm, const GroupedShape& shape, const GroupedConfig& config) {
  std::int64_t elements = gemm.output_elements();
  for (const GemmOperand& operand : gemm.operands)
    elements += distinct_elements(operand.tensor.shape, operand.tensor.view);
  return kernel_cycles(
      config.cycles * (shape.is_filter_gradient ? lone_gradient_factor : lone_group_factor),
      static_cast<double>(elements * GroupedConfig::element_bytes));
}

}  // namespace

void add_thin(const Gemm& gemm, const Planning& planning, double persistent_cycles,
              std::vector<Candidate>& all) {
  if (allows_direct(gemm)) {
    const auto emit = [&](Scratch& scratch) {
      const Gemm ordered = in_direct_order(gemm);
      return emit_direct(ordered, choose_direct_config(ordered, planning), planning, scratch);
    };
    add_candidate(all, prefers_direct(gemm), {"direct", emit});
  }
  if (allows_batched(gemm)) {
    const auto emit = [&](Scratch& scratch) { return emit_batched(gemm, planning, scratch); };
    add_candidate(all, prefers_batched(gemm), {"batched", emit});
  }
  const std::optional<GroupedShape> shape = grouped_shape_of(gemm);
  if (!shape) return;
  std::vector<GroupedConfig> configs = grouped_configs(*shape, gemm.dtype(), planning.target);
  if (configs.empty()) return;
  const GroupedConfig& cheapest = *std::ranges::min_element(configs, {}, &GroupedConfig::cycles);
  const bool is_preferred =
      !planning.target.matrix.need_tuning && prefers_grouped(gemm, *shape) &&
      (shape->groups.number || whole_cycles(gemm, *shape, cheapest) < persistent_cycles);
  auto emit = [&, shape = *shape, configs = std::move(configs)](Scratch& scratch) {
    return emit_grouped(gemm, shape, choose_grouped_config(configs, planning.tunables), planning,
                        scratch);
  };
  add_candidate(all, is_preferred, {"grouped", std::move(emit)});
}

}  // namespace kiln::contraction
