// The MMA atom of AMD's RDNA 3 and 4, for 16-bit floats: one 16 x 16 x 16 WMMA. Each of the 32
// lanes holds two packs of four adjacent accumulators of one row.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

struct WmmaAtom {
  static constexpr int k_bytes = 32;
  static constexpr int lane_k = native::wmma_lane_k;

  /// A lane reads its row 16 bytes at a time. Where two lanes divide a row, they take a half each:
  /// that permutes k, but alike in A and in B.
  template <class Tile, class T>
  KILN_DEVICE static Pack<T, lane_k> load(const T* tile, u32 mn, u32 k) {
    static_assert(Tile::transposed == Tile::mn_major);
    k += half() * lane_k % 16;
    return bit_cast<Pack<T, lane_k>>(make_pack<lane_k / 8>(
        [&](int i) { return load_aligned<8>(tile + Tile::at(mn + row(), k + 8 * i)); }));
  }

  /// WMMA gives a lane accumulators along m. With A and B exchanged, they lie along n, as the
  /// epilogue wants them.
  template <class T>
  KILN_DEVICE static void multiply(f32* accumulators, const Pack<T, lane_k>& a,
                                   const Pack<T, lane_k>& b) {
    native::wmma(accumulators, b, a);
  }

  static constexpr int rows = 1;
  static constexpr int adjacent = 4;
  static constexpr int row_lanes = 0b10000;
  KILN_DEVICE static u32 m_of(int /*row*/) { return row(); }
  KILN_DEVICE static u32 first_n() { return half() * (native::wmma_interleaves_rows ? 4 : 8); }
  KILN_DEVICE static constexpr int n_of(int column) {
    return native::wmma_interleaves_rows ? column / 4 * 8 + column % 4 : column;
  }

 private:
  KILN_DEVICE static u32 half() { return threadIdx.x % wave_size / 16; }

  /// The row of the tile that this lane brings. RDNA 3 gives a lane every other result, so each
  /// eight lanes bring the rows 0, 4, 1, 5 and so on, which makes those results adjacent.
  KILN_DEVICE static u32 row() {
    const u32 lane = threadIdx.x % 16;
    return native::wmma_interleaves_rows ? lane / 8 * 8 + lane % 2 * 4 + lane % 8 / 2 : lane;
  }
};

template <class A, class B, int M, int N>
using WmmaWarpTile = AtomWarpTile<WmmaAtom, A, B, M, N>;

}  // namespace kiln
