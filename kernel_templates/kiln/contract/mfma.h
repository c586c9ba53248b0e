// The MMA atom of AMD's CDNA 2 and later: a few 16 x 16 MFMAs, one after the other along k. Each of
// the 64 lanes holds four accumulators of one row, which are adjacent unless they are float64.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

template <class Accumulator>
struct MfmaAtom {
  static constexpr int k_bytes = 64;

  /// A lane reads 16 bytes along k, and gives a part to each MFMA. That permutes k, but alike in A
  /// and in B.
  template <class Tile, class T>
  KILN_DEVICE static Pack<u32, 4> load(const T* tile, u32 mn, u32 k) {
    static_assert(Tile::transposed == Tile::mn_major);
    const u32 lane = threadIdx.x % wave_size;
    return bit_cast<Pack<u32, 4>>(
        load_aligned<Tile::chunk>(tile + Tile::at(mn + lane % 16, k + lane / 16 * Tile::chunk)));
  }

  /// MFMA gives a lane four accumulators along m. With A and B exchanged, they lie along n, as the
  /// epilogue wants them.
  template <class T>
  KILN_DEVICE static void multiply(Accumulator* accumulators, const Pack<u32, 4>& a,
                                   const Pack<u32, 4>& b) {
    constexpr int steps = sizeof(a) / sizeof(T) / native::mfma_lane_k<T>;
    using Parts = Pack<Pack<T, native::mfma_lane_k<T>>, steps>;
    KILN_UNROLL
    for (int i = 0; i < steps; ++i)
      native::mfma(accumulators, bit_cast<Parts>(b).values[i], bit_cast<Parts>(a).values[i]);
  }

  static constexpr int rows = 1;
  static constexpr int adjacent = is_same<Accumulator, f64> ? 1 : 4;
  static constexpr int row_lanes = 0b110000;
  KILN_DEVICE static u32 m_of(int /*row*/) { return threadIdx.x % 16; }
  KILN_DEVICE static u32 first_n() { return threadIdx.x % wave_size / 16 * adjacent; }
  KILN_DEVICE static constexpr int n_of(int column) { return column * (4 / adjacent); }
};

template <class A, class B, int M, int N>
using MfmaWarpTile = AtomWarpTile<MfmaAtom<AccumulatorOf<typename A::Element>>, A, B, M, N>;

}  // namespace kiln
