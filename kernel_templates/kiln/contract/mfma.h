// The MMA atom of AMD's CDNA 2 and later, for 16-bit floats: two 16 x 16 x 16 MFMAs, one after the
// other along k. Each of the 64 lanes holds four adjacent accumulators of one row.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

struct MfmaAtom {
  static constexpr int k_bytes = 64;

  /// A lane reads 16 bytes along k, and gives half to each MFMA. That permutes k, but alike in A
  /// and in B.
  template <class Tile, class T>
  KILN_DEVICE static Pack<Pack<T, 4>, 2> load(const T* tile, u32 mn, u32 k) {
    static_assert(Tile::transposed == Tile::mn_major);
    const u32 lane = threadIdx.x % wave_size;
    return bit_cast<Pack<Pack<T, 4>, 2>>(
        load_aligned<8>(tile + Tile::at(mn + lane % 16, k + lane / 16 * 8)));
  }

  /// MFMA gives a lane four accumulators along m. With A and B exchanged, they lie along n, as the
  /// epilogue wants them.
  template <class T, class Fragment>
  KILN_DEVICE static void multiply(f32* accumulators, const Fragment& a, const Fragment& b) {
    KILN_UNROLL
    for (int i = 0; i < 2; ++i) native::mfma(accumulators, b.values[i], a.values[i]);
  }

  static constexpr int rows = 1;
  static constexpr int adjacent = 4;
  static constexpr int row_lanes = 0b110000;
  KILN_DEVICE static u32 m_of(int /*row*/) { return threadIdx.x % 16; }
  KILN_DEVICE static u32 first_n() { return threadIdx.x % wave_size / 16 * 4; }
  KILN_DEVICE static constexpr int n_of(int column) { return column; }
};

template <class A, class B, int M, int N>
using MfmaWarpTile = AtomWarpTile<MfmaAtom, A, B, M, N>;

}  // namespace kiln
