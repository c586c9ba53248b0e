// The core of sm_80 and later, for 16-bit floats and TF32.
#pragma once

#include <kiln/contract/cores.h>

namespace kiln {

struct Mma {
  /// 16 rows by 32 bytes, as a word of each quarter: the two upper rows' first, then by depth.
  template <class Tile, class T>
  KILN_DEVICE static Pack<u32, 4> load(const T* tile, u32 row, u32 k) {
    const u32 lane = threadIdx.x % wave_size;
    Pack<u32, 4> words;
    if constexpr (is_same<T, f32> && Tile::along_rows) {
      words = make_pack<4>([&](int i) {
        return bit_cast<u32>(tile[Tile::at(row + lane / 4 + i % 2 * 8, k + lane % 4 + i / 2 * 4)]);
      });
    } else {
      row += lane / 8 % 2 * 8 + (Tile::along_rows ? 0 : lane % 8);
      k += lane / 16 * Tile::piece + (Tile::along_rows ? lane % 8 : 0);
      words = native::load_matrices<Tile::along_rows>(tile + Tile::at(row, k));
    }
    if constexpr (!is_same<T, f32>) return words;
    return make_pack<4>(
        [&](int i) { return native::round_to_tf32(bit_cast<f32>(words.values[i])); });
  }

  template <class T>
  KILN_DEVICE static void add(f32* sums, const Pack<u32, 4>& a, const Pack<u32, 4>& b) {
    native::mma<T>(sums, a, {{b.values[0], b.values[2]}});
    native::mma<T>(sums + 4, a, {{b.values[1], b.values[3]}});
  }

  /// Of 16 x 16 sums from that corner.
  template <class Visit>
  KILN_DEVICE static void each_sum(const f32* sums, u32 row, u32 column, const Visit& visit) {
    const u32 lane = threadIdx.x % wave_size;
    KILN_UNROLL
    for (int i = 0; i < 4; ++i)
      visit(row + lane / 4 + i % 2 * 8, column + lane % 4 * 2 + i / 2 * 8,
            Pack<f32, 2>{{sums[2 * i], sums[2 * i + 1]}});
  }
};

template <class A, class B, int Rows, int Columns>
using MmaCore = WaveCore<Mma, A, B, Rows, Columns>;

}  // namespace kiln
