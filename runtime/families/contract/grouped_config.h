// The configurations of the kernels for convolutions in narrow groups.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/families/contract/grouped_shape.h"

namespace kiln::contraction {

/// See GroupedConfig and Tiling in kernel_templates/kiln/contract/footprint.h.
struct GroupedConfig {
  static constexpr std::int64_t element_bytes = 2;

  /// The groups of a bundle, and the bundles of a slab.
  std::int64_t bundle = 1;
  std::int64_t bundles = 1;
  /// The windows down a tile.
  std::int64_t rows = 1;
  std::int64_t column_warps = 1;
  std::int64_t output_warps = 1;
  std::int64_t step_warps = 1;
  /// What that leaves each warp: chunks of outputs, and steps.
  std::int64_t warp_chunks = 0;
  std::int64_t warp_steps = 0;

  /// The windows across a segment, and its columns of the footprint.
  std::int64_t segment_width = 0;
  std::int64_t segment_span = 0;
  std::int64_t segments_in_tile = 0;
  std::int64_t segments = 0;
  std::int64_t footprint_columns = 0;
  std::int64_t tiles = 0;
  std::int64_t slabs = 0;
  /// The blocks that share a slab's tiles.
  std::int64_t walkers = 0;
  std::int64_t stages = 1;
  std::int64_t shared_bytes = 0;
  /// The blocks that a multiprocessor should have room for.
  std::int64_t resident = 0;
  /// The time that the model expects.
  double cycles = 0;

  std::int64_t slab_groups() const { return bundles * bundle; }
  std::int64_t columns() const { return 16 * column_warps; }
  std::int64_t warps() const { return bundles * column_warps * output_warps * step_warps; }
};

/// All that the target can run, with their costs. There are none without mma.
std::vector<GroupedConfig> grouped_configs(const GroupedShape& shape, DType dtype,
                                           const Target& target);

/// The cheapest, unless a tuning says otherwise. The tunable parameters are "contract.run" for the
/// rows, "contract.stages", and "contract.shares" for the walkers.
GroupedConfig choose_grouped_config(std::vector<GroupedConfig> configs, Tunables& tunables);

}  // namespace kiln::contraction
