#include "runtime/families/contract/grouped_config.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/grouped_cost.h"

namespace kiln::contraction {
namespace {

/// Lists the configurations of one problem.
class GroupedPlanner {
 public:
  GroupedPlanner(const GroupedShape& shape, const Target& target)
      : shape_(shape),
        target_(target),
        bundle_(std::lcm(chunk / std::gcd(shape.inputs.extent, chunk),
                         chunk / std::gcd(shape.outputs.extent, chunk))),
        input_chunks_(bundle_ * shape.inputs.extent / chunk),
        output_chunks_(bundle_ * shape.outputs.extent / chunk) {}

  std::vector<GroupedConfig> configs() && {
    if (std::max(input_chunks_, output_chunks_) > most_bundle_chunks ||
        std::max(shape_.down.span(2), shape_.across.span(2)) > most_span ||
        (bundle_ > 1 && !shape_.groups.number))
      return {};
    for (const std::int64_t column_warps : {1, 2, 4}) {
      GroupedConfig config = with_segments({.bundle = bundle_, .column_warps = column_warps});
      // Images often have a multiple of 7 rows.
      for (const std::int64_t rows : {1, 2, 4, 7, 8, 14, 16}) {
        config.rows = rows;
        add_slabs(config);
        if (rows >= shape_.down.windows.extent) break;
      }
    }
    return std::move(all_);
  }

 private:
  /// As in kernel_templates/kiln/contract/footprint.h.
  static constexpr std::int64_t chunk = 8;

  /// The bounds of what is unrolled.
  static constexpr std::int64_t most_bundle_chunks = 24;
  static constexpr std::int64_t most_span = 64;
  static constexpr std::int64_t most_accumulators = 128;
  static constexpr std::int64_t most_warps = 16;
  /// Of a thread, as NVRTC 13.0 allocates them: for addresses and A, and for a gather's loads.
  static constexpr std::int64_t other_registers = 36;
  static constexpr std::int64_t gather_registers = 24;
  static constexpr std::int64_t most_registers = 232;
  /// NVIDIA's: the shared memory that it keeps for each block, and the blocks of a multiprocessor.
  static constexpr std::int64_t reserved_bytes = 1024;
  static constexpr std::int64_t most_resident = 16;

  /// See conflict_free_pitch().
  static std::int64_t pitch_of(std::int64_t elements) {
    return (ceil_div(elements, chunk) | 1) * chunk;
  }

  /// With the width that leaves the fewest columns of tiles and footprints.
  GroupedConfig with_segments(GroupedConfig c) const {
    const ImageAxis& across = shape_.across;
    const auto waste = [&](std::int64_t width) {
      const std::int64_t segments = c.columns() / width;
      const std::int64_t columns = c.columns() + segments * across.span(width);
      return static_cast<double>(ceil_div(across.windows.extent, width) * columns) /
             static_cast<double>(segments);
    };
    c.segment_width = 1;
    for (std::int64_t width = 2; width <= std::min(c.columns(), across.windows.extent); ++width) {
      if (waste(width) < waste(c.segment_width)) c.segment_width = width;
    }
    c.segments_in_tile = c.columns() / c.segment_width;
    c.segment_span = round_up(across.span(c.segment_width), across.stride);
    c.footprint_columns =
        c.segments_in_tile * c.segment_span + (shape_.is_filter_gradient ? across.stride : 0);
    return c;
  }

  void add_slabs(GroupedConfig c) {
    c.segments = shape_.images.windows.extent * ceil_div(shape_.down.windows.extent, c.rows) *
                 ceil_div(shape_.across.windows.extent, c.segment_width);
    c.tiles = ceil_div(c.segments, c.segments_in_tile);
    const std::int64_t bundles = ceil_div(shape_.groups.extent, bundle_);
    for (c.bundles = 1; c.bundles <= bundles && c.warps() <= most_warps; ++c.bundles) {
      c.slabs = ceil_div(bundles, c.bundles);
      if (ceil_div(bundles, c.slabs) == c.bundles) add_warp_tiles(c);
    }
  }

  /// In a filter's gradient the steps are results, and so warps can divide them too.
  void add_warp_tiles(GroupedConfig c) {
    const std::int64_t steps = ceil_div(shape_.across.taps.extent * input_chunks_, 2);
    for (c.step_warps = 1; c.step_warps <= (shape_.is_filter_gradient ? steps : 1);
         ++c.step_warps) {
      c.warp_steps = ceil_div(steps, c.step_warps);
      if (ceil_div(steps, c.warp_steps) < c.step_warps) continue;
      for (c.output_warps = 1; c.warps() <= most_warps; ++c.output_warps) {
        c.warp_chunks = output_chunks_ / c.output_warps;
        if (output_chunks_ % c.output_warps != 0) continue;
        for (const std::int64_t stages : stage_counts()) {
          c.stages = stages;
          add_if_it_fits(c);
        }
      }
    }
  }

  /// Only cp.async can fill a second stage meanwhile.
  Dims stage_counts() const {
    if (!shape_.channels_last) return {1};
    return shape_.is_filter_gradient ? Dims{2} : Dims{1, 2};
  }

  std::int64_t shared_bytes_of(const GroupedConfig& c) const {
    const std::int64_t outputs = c.slab_groups() * shape_.outputs.extent;
    const std::int64_t windows = c.rows * c.columns();
    const std::int64_t footprint = shape_.down.span(c.rows) * c.footprint_columns *
                                   pitch_of(c.slab_groups() * shape_.inputs.extent);
    constexpr std::int64_t bytes = GroupedConfig::element_bytes;
    if (shape_.is_filter_gradient)
      return c.stages * (footprint + windows * pitch_of(outputs)) * bytes;
    // See ResponseTile, which has either pitch.
    const std::int64_t responses = windows * std::max(pitch_of(outputs), outputs + 2);
    return outputs * pitch_of(shape_.products()) * bytes +
           c.stages * std::max(footprint * bytes, responses * bytes_per_element(DType::float32));
  }

  /// As far as registers go. 0 if a thread would have too many.
  std::int64_t resident_warps(const GroupedConfig& c) const {
    const std::int64_t taps = shape_.down.taps.extent;
    const bool is_gradient = shape_.is_filter_gradient;
    const std::int64_t accumulators =
        4 * c.warp_chunks * (is_gradient ? taps * c.warp_steps : c.rows);
    const std::int64_t of_b = 2 * c.warp_chunks * (is_gradient ? std::min(taps, c.rows) + 1 : taps);
    const std::int64_t registers = round_up(
        accumulators + of_b + other_registers + (shape_.channels_last ? 0 : gather_registers), 8);
    if (accumulators > most_accumulators || registers > most_registers) return 0;
    // Each of a multiprocessor's four schedulers has a quarter of its registers.
    return std::min(target_.registers_per_multiprocessor / 4 / (registers * target_.wave_size) * 4,
                    target_.threads_per_multiprocessor / target_.wave_size);
  }

  void add_if_it_fits(GroupedConfig c) {
    c.shared_bytes = shared_bytes_of(c);
    const std::int64_t room = static_cast<std::int64_t>(target_.shared_bytes) + reserved_bytes;
    c.resident = std::min(
        {resident_warps(c) / c.warps(), room / (c.shared_bytes + reserved_bytes), most_resident});
    if (c.resident == 0) return;
    // The blocks all run at once. Or else a gradient has fewer, and a convolution one for each
    // tile.
    const std::int64_t at_once = std::max<std::int64_t>(
        target_.multiprocessors * c.resident / (c.slabs * shape_.phases()), 1);
    for (const std::int64_t walkers :
         {at_once, shape_.is_filter_gradient ? ceil_div(at_once, 2) : c.tiles}) {
      const std::int64_t even = ceil_div(c.tiles, ceil_div(c.tiles, walkers));
      if (std::exchange(c.walkers, even) == even) continue;
      c.cycles = expected_cycles(c, shape_, target_);
      all_.push_back(c);
    }
  }

  const GroupedShape& shape_;
  const Target& target_;
  std::int64_t bundle_;
  /// Of a bundle.
  std::int64_t input_chunks_, output_chunks_;
  std::vector<GroupedConfig> all_;
};

}  // namespace

std::vector<GroupedConfig> grouped_configs(const GroupedShape& shape, DType dtype,
                                           const Target& target) {
  if (!target.matrix.mma || !is_half(dtype)) return {};
  return GroupedPlanner(shape, target).configs();
}

GroupedConfig choose_grouped_config(std::vector<GroupedConfig> configs, Tunables& tunables) {
  const auto cheapest = [&] { return std::ranges::min(configs, {}, &GroupedConfig::cycles); };
  const auto options = [&](std::int64_t GroupedConfig::*field) {
    std::set<std::int64_t> values;
    for (const GroupedConfig& config : configs) values.insert(config.*field);
    return Dims(values.begin(), values.end());
  };
  const std::int64_t rows =
      tunables.choose("contract.run", cheapest().rows, options(&GroupedConfig::rows));
  std::erase_if(configs, [&](const GroupedConfig& config) { return config.rows != rows; });
  const std::int64_t stages =
      tunables.choose("contract.stages", cheapest().stages, options(&GroupedConfig::stages));
  std::erase_if(configs, [&](const GroupedConfig& config) { return config.stages != stages; });
  GroupedConfig config = cheapest();
  config.walkers =
      tunables.choose("contract.shares", config.walkers,
                      config.walkers > 2 ? Dims{1, ceil_div(config.walkers, 2)} : Dims{1});
  return config;
}

}  // namespace kiln::contraction
