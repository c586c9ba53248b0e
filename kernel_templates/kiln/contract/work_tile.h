// How a batch of products is divided among blocks. A work tile is one block tile of one result
// matrix, over one split of k.
#pragma once

#include <kiln/layout.h>
#include <kiln/pack.h>

namespace kiln {

template <class Index>
struct WorkTile {
  /// Its corner.
  Index batch, m, n;
  Index first_k_tile, k_tiles;
  /// Which matrix of the results it goes to. With split-K, each split has a batch of its own.
  Index matrix;
};

/// A batch of products of m x k by n x k.
template <class Index>
struct ProblemShape {
  using Count = Index;
  /// Whether a work tile may have no k tiles.
  static constexpr bool may_be_empty = false;

  Index batch, m, n, k;
  Index k_tiles_per_split;
  Index work_tiles;

  /// The raster goes down a group of tiles along m before it moves along n, so that the work tiles
  /// in progress have their operands in common, and find them in L2.
  template <int TileM, int TileN, int TileK>
  KILN_DEVICE WorkTile<Index> work_tile(Index number) const {
    // In tiles. One for each of an H100's 132 multiprocessors then covers about 16 x 8.
    constexpr Index group_m = 16;
    const Index tiles_m = (m + TileM - 1) / TileM;
    const Index tiles_n = (n + TileN - 1) / TileN;
    const Index matrix = number / (tiles_m * tiles_n);
    number %= tiles_m * tiles_n;
    const Index top = number / (group_m * tiles_n) * group_m;
    number -= top * tiles_n;
    // In an exact kernel, both divisors are constants.
    const bool is_full = tiles_m - top >= group_m;
    const Index height = is_full ? group_m : tiles_m % group_m;
    const Index column =
        is_full ? number / group_m : number / greatest<Index>(tiles_m % group_m, 1);
    const Index first_k_tile = matrix / batch * k_tiles_per_split;
    const Index k_tiles_left = (k + TileK - 1) / TileK - first_k_tile;
    return {matrix % batch,
            (top + number - column * height) * TileM,
            column * TileN,
            first_k_tile,
            k_tiles_left < k_tiles_per_split ? k_tiles_left : k_tiles_per_split,
            matrix};
  }

  /// Which of the problem's k tiles is this one of a work tile's.
  KILN_DEVICE Index k_tile(const WorkTile<Index>& work, Index number) const {
    return work.first_k_tile + number;
  }
};

/// The batch ends with a stride's phases, each of which has only some of the taps that k runs over.
/// No k tile spans two taps, and k is not split.
template <class Index, int Phases>
struct PhasedShape : ProblemShape<Index> {
  static constexpr bool may_be_empty = true;

  Extent<Index> k_tiles_per_tap;
  /// A bit for each tap that the phase has.
  u32 taps[Phases];

  template <int TileM, int TileN, int TileK>
  KILN_DEVICE WorkTile<Index> work_tile(Index number) const {
    // Backwards, since with the usual padding the last phases have the most taps.
    WorkTile<Index> work =
        ProblemShape<Index>::template work_tile<TileM, TileN, TileK>(this->work_tiles - 1 - number);
    work.k_tiles = native::count_bits(taps_of(work)) * k_tiles_per_tap.size;
    return work;
  }

  KILN_DEVICE Index k_tile(const WorkTile<Index>& work, Index number) const {
    number += work.first_k_tile;
    const Index before = k_tiles_per_tap.divide(number);
    u32 left = taps_of(work);
    KILN_KEEP_ROLLED
    for (Index i = 0; i < before; ++i) left &= left - 1;
    const Index tap = native::count_bits(~left & (left - 1));
    return number + (tap - before) * k_tiles_per_tap.size;
  }

 private:
  KILN_DEVICE u32 taps_of(const WorkTile<Index>& work) const {
    u32 own = 0;
    KILN_UNROLL
    for (int phase = 0; phase < Phases; ++phase)
      own = work.batch % Phases == phase ? taps[phase] : own;
    return own;
  }
};

}  // namespace kiln
