// The MMA atom of sm_80 and later, for 16-bit floats and TF32: two mma.sync side by side, fed by
// ldmatrix. In each 8 x 8 quarter of the accumulators, a lane holds two adjacent ones of one row.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

struct MmaAtom {
  static constexpr int k_bytes = 32;

  /// 16 of mn by 32 bytes of k. A lane gets a word of each quarter, with mn varying first.
  template <class Tile, class T>
  KILN_DEVICE static Pack<u32, 4> load(const T* tile, u32 mn, u32 k) {
    const u32 lane = threadIdx.x % wave_size;
    Pack<u32, 4> words;
    // ldmatrix transposes only 16-bit elements.
    if constexpr (is_same<T, f32> && Tile::mn_major) {
      words = make_pack<4>([&](int i) {
        return bit_cast<u32>(tile[Tile::at(mn + lane / 4 + i % 2 * 8, k + lane % 4 + i / 2 * 4)]);
      });
    } else {
      mn += lane / 8 % 2 * 8 + (Tile::mn_major ? 0 : lane % 8);
      k += lane / 16 * Tile::chunk + (Tile::mn_major ? lane % 8 : 0);
      words = native::ldmatrix<Tile::mn_major>(tile + Tile::at(mn, k));
    }
    if constexpr (!is_same<T, f32>) return words;
    return make_pack<4>(
        [&](int i) { return native::round_to_tf32(bit_cast<f32>(words.values[i])); });
  }

  template <class T>
  KILN_DEVICE static void multiply(f32* accumulators, const Pack<u32, 4>& a,
                                   const Pack<u32, 4>& b) {
    native::mma<T>(accumulators, a, {{b.values[0], b.values[2]}});
    native::mma<T>(accumulators + 4, a, {{b.values[1], b.values[3]}});
  }

  static constexpr int rows = 2;
  static constexpr int adjacent = 2;
  static constexpr int row_lanes = 0b11;
  KILN_DEVICE static u32 m_of(int row) { return threadIdx.x % wave_size / 4 + row * 8; }
  KILN_DEVICE static u32 first_n() { return threadIdx.x % 4 * 2; }
  KILN_DEVICE static constexpr int n_of(int column) { return column / 2 * 8 + column % 2; }
};

template <class A, class B, int M, int N>
using MmaWarpTile = AtomWarpTile<MmaAtom, A, B, M, N>;

}  // namespace kiln
