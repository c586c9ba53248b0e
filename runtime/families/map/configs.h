// The configurations of the map family's kernels, for a problem whose space is simplified.
#pragma once

#include <optional>
#include <vector>

#include "runtime/families/map/map.h"
#include "runtime/families/map/tile_access.h"

namespace kiln {

/// See kernel_templates/kiln/map.h.
struct MapConfig {
  std::int64_t threads = 0;
  /// A thread takes `count` packs of `width` elements.
  std::int64_t width = 1;
  std::int64_t count = 1;
};

/// As many elements as make 16 bytes of the widest operand, if every operand can take them whole.
std::int64_t map_pack_width(const MapProblem& problem);

/// The tunable parameters are "map.threads" and "map.packs".
MapConfig choose_map_config(const MapProblem& problem, const Planning& planning);

/// See kernel_templates/kiln/swaths.h.
struct SwathsConfig {
  /// Which of the problem's inputs is resized, and which of its axes runs down the swaths, if any.
  std::size_t input = 0;
  std::optional<std::size_t> axis{};
  Load::Axis down{};
  /// The lines of a plane and of a swath, the swaths of a plane, and the threads across one.
  std::int64_t lines = 0;
  std::int64_t swath_lines = 0;
  std::int64_t swaths = 0;
  std::int64_t lanes = 0;

  std::int64_t threads = 0;
  /// A thread has `count` packs of `width` columns.
  std::int64_t width = 1;
  std::int64_t count = 1;
  bool branches_at_edges = false;
  /// The swaths that a block collects in shared memory. 0 if its threads store their own results.
  std::int64_t staged_swaths = 0;
};

/// Nothing unless an input is resized, and lines that follow each other have work in common. For a
/// blend, that depends on no alignment, since the two kernels may take the axes in different
/// orders. The tunable parameter is "map.lines".
std::optional<SwathsConfig> choose_swaths_config(const MapProblem& problem,
                                                 const Planning& planning);

/// See kernel_templates/kiln/transpose.h.
struct TransposeConfig {
  /// How an input is copied into shared memory.
  struct Staging {
    /// Its packs along y, in elements, and whether those are aligned.
    std::int64_t width = 1;
    bool aligned = true;
    /// The elements from one line of the tile to the next.
    std::int64_t pitch = 0;
  };

  /// The problem's axes as planes, then y, then x. `tile` counts axes in this order.
  std::vector<std::size_t> axis_order;
  TransposeTile tile;
  /// A plane's extents, in elements and in tiles.
  std::int64_t size_x = 0, size_y = 0;
  std::int64_t tiles_x = 0, tiles_y = 0;
  /// A thread evaluates `count` packs of `width` elements along x at a time.
  std::int64_t width = 1;
  std::int64_t count = 1;
  /// The columns left of a tile that let its rows shift until their stores are aligned. 0 if they
  /// do not shift.
  std::int64_t halo = 0;
  /// For each input. One that is not staged is read along x.
  std::vector<std::optional<Staging>> staging;
  Geometry geometry{};
};

/// Nothing where a transpose would gain nothing, or cannot take the problem. The tunable parameters
/// are "tile.threads" and "tile.elements".
std::optional<TransposeConfig> choose_transpose_config(const MapProblem& problem,
                                                       const Planning& planning);

}  // namespace kiln
