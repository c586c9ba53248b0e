// The MMA atoms of sm_80 and later: two mma.sync side by side. In each 8 x 8 quarter of the
// accumulators, a lane holds two adjacent ones of one row. Of A and of B it holds a word from each
// quarter of 16 rows by 8 words of k, with mn varying first.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

/// For 16-bit floats and TF32, fed by ldmatrix.
struct MmaAtom {
  static constexpr int k_bytes = 32;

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
  KILN_DEVICE static void multiply(AccumulatorOf<T>* accumulators, const Pack<u32, 4>& a,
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

/// For int8 and float8. From an MN-major tile, ldmatrix brings a lane two adjacent rows, which go
/// to mma.sync as rows that are 8 apart. That permutes the accumulators alike.
template <bool MnMajorA, bool MnMajorB>
struct ByteMmaAtom {
  static constexpr int k_bytes = 32;

  template <class Tile, class T>
  KILN_DEVICE static Pack<u32, 4> load(const T* tile, u32 mn, u32 k) {
    if constexpr (!Tile::mn_major) return MmaAtom::load<Tile>(tile, mn, k);
    // A word has two k of both rows, so two words make four k of each. Half of the lanes take their
    // later k first, which puts the 8 lines of each matrix in different banks.
    const u32 lane = threadIdx.x % wave_size;
    const u32 pair = lane / 2 % 4 * 2 + (lane / 8 ^ lane / 4) % 2;
    const Pack<u32, 4> words =
        native::ldmatrix<true>(tile + Tile::at(mn, k + lane / 16 * 16 + pair * 2 + lane % 2));
    const u32 even_bytes = lane % 4 < 2 ? 0x6420 : 0x2064;
    return make_pack<4>([&](int i) {
      return native::permute_bytes(words.values[i / 2 * 2], words.values[i / 2 * 2 + 1],
                                   even_bytes + i % 2 * 0x1111);
    });
  }

  template <class T>
  KILN_DEVICE static void multiply(AccumulatorOf<T>* accumulators, const Pack<u32, 4>& a,
                                   const Pack<u32, 4>& b) {
    const auto place = [](int i) { return MnMajorB ? i % 4 * 2 + i / 4 : i; };
    auto sums = make_pack<8>([&](int i) { return accumulators[place(i)]; });
    MmaAtom::multiply<T>(sums.values, a, b);
    KILN_UNROLL
    for (int i = 0; i < 8; ++i) accumulators[place(i)] = sums.values[i];
  }

  static constexpr int rows = 2;
  static constexpr int adjacent = MnMajorB ? 4 : 2;
  static constexpr int row_lanes = 0b11;
  KILN_DEVICE static u32 m_of(int row) {
    return MnMajorA ? MmaAtom::m_of(0) * 2 + row : MmaAtom::m_of(row);
  }
  KILN_DEVICE static u32 first_n() { return threadIdx.x % 4 * adjacent; }
  KILN_DEVICE static constexpr int n_of(int column) {
    return MnMajorB ? column : MmaAtom::n_of(column);
  }
};

template <class A, class B>
KILN_DEVICE auto mma_atom_for() {
  if constexpr (sizeof(typename A::Element) == 1) {
    return ByteMmaAtom<A::mn_major, B::mn_major>{};
  } else {
    return MmaAtom{};
  }
}

template <class A, class B, int M, int N>
using MmaWarpTile = AtomWarpTile<decltype(mma_atom_for<A, B>()), A, B, M, N>;

}  // namespace kiln
