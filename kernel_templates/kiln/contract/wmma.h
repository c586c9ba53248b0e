// The MMA atom of AMD's RDNA 3 and 4: a 16 x 16 x 16 WMMA, or two of them for bytes. Each of the 32
// lanes holds two packs of four adjacent accumulators of one row.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

struct WmmaAtom {
  static constexpr int k_bytes = 32;
  static constexpr int lane_k = native::wmma_lane_k;
  using Fragment = Pack<u32, lane_k / 2>;

  /// A lane reads its row 16 bytes at a time. Where two lanes divide a row, they take a half each:
  /// that permutes k, but alike in A and in B.
  template <class Tile, class T>
  KILN_DEVICE static Fragment load(const T* tile, u32 mn, u32 k) {
    static_assert(Tile::transposed == Tile::mn_major);
    constexpr int chunks = sizeof(Fragment) / 16;
    k += half() * chunks % 2 * Tile::chunk;
    return bit_cast<Fragment>(make_pack<chunks>([&](int i) {
      return load_aligned<Tile::chunk>(tile + Tile::at(mn + row(), k + i * Tile::chunk));
    }));
  }

  /// WMMA gives a lane accumulators along m. With A and B exchanged, they lie along n, as the
  /// epilogue wants them.
  template <class T>
  KILN_DEVICE static void multiply(AccumulatorOf<T>* accumulators, const Fragment& a,
                                   const Fragment& b) {
    constexpr int steps = 2 / sizeof(T);
    using Parts = Pack<Pack<T, lane_k>, steps>;
    KILN_UNROLL
    for (int i = 0; i < steps; ++i)
      native::wmma(accumulators, bit_cast<Parts>(b).values[i], bit_cast<Parts>(a).values[i]);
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
