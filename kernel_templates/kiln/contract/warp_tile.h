// A warp tile: the threads that hold `M` x `N` accumulators in registers, and add to them the
// product of parts of two tiles in shared memory. Each kind has:
//
//   threads                     how many they are
//   multiply<K>(a, b, m, n, k)  adds `K` products to each accumulator, from that corner of a and b
//   each_fragment(visit)        calls visit(m, n, a pack of accumulators adjacent along n)
//
// A thread's accumulators form a small matrix, for work along the rows, such as a softmax:
//
//   at(row, column)             one of `rows` x `columns`, in packs of `adjacent` along n
//   m_of(row)                   its m
//   first_n() + n_of(column)    its n, of which the second part is a constant
//   row_lanes                   the bits in which the lanes that share an m differ
//
// mma.h, mfma.h and wmma.h have the atoms for AtomWarpTile, and wgmma.h has a warpgroup's tile.
#pragma once

#include <kiln/contract/shared_tile.h>
#include <kiln/convert.h>
#include <kiln/functors/arithmetic.h>

namespace kiln {

/// Integers wrap.
template <class T>
KILN_DEVICE T multiply_add(T a, T b, T sum) {
  if constexpr (is_float<T>) {
    return math::fma(a, b, sum);
  } else {
    return op::add(sum, op::multiply(a, b));
  }
}

/// For any dtype and target: 4 x 8 threads, each of which adds outer products to its own
/// `M / 4` x `N / 8` accumulators.
template <class A, class B, int M, int N>
class FmaWarpTile {
 public:
  using T = typename A::Element;
  using Accumulator = AccumulatorOf<T>;
  static constexpr int threads = 32;

  template <int K>
  KILN_DEVICE void multiply(const T* tile_a, const T* tile_b, u32 m, u32 n, u32 first_k) {
    KILN_UNROLL
    for (u32 k = 0; k < K; k += k_step) {
      const FragmentA a(tile_a, m, first_k + k);
      const FragmentB b(tile_b, n, first_k + k);
      KILN_UNROLL
      for (int at = 0; at < k_step * FragmentA::count * FragmentB::count; ++at) {
        const int i_k = at / (FragmentA::count * FragmentB::count);
        const int i = at / FragmentB::count % FragmentA::count;
        const int j = at % FragmentB::count;
        accumulators_[i][j] = multiply_add(a.values[i][i_k], b.values[j][i_k], accumulators_[i][j]);
      }
      // Or AMD's compiler reads the fragments of all the steps first, and runs out of registers.
      KILN_UNROLL
      for (int at = 0; at < FragmentA::count * FragmentB::count; ++at)
        native::pin(accumulators_[at / FragmentB::count][at % FragmentB::count]);
      native::scheduling_barrier();
    }
  }

  template <class Visit>
  KILN_DEVICE void each_fragment(const Visit& visit) const {
    KILN_UNROLL
    for (int at = 0; at < FragmentA::count * FragmentB::count; ++at) {
      const int i = at / FragmentB::count;
      const int j = at % FragmentB::count;
      visit(FragmentA::mn_of(i), FragmentB::mn_of(j), Pack<Accumulator, 1>{{accumulators_[i][j]}});
    }
  }

  static constexpr int rows = M / 4;
  static constexpr int columns = N / 8;
  static constexpr int adjacent = 1;
  static constexpr int row_lanes = 0b111;
  KILN_DEVICE Accumulator& at(int row, int column) { return accumulators_[row][column]; }
  KILN_DEVICE static u32 m_of(int row) { return FragmentA::mn_of(row); }
  KILN_DEVICE static u32 first_n() { return FragmentB::mn_of(0); }
  KILN_DEVICE static constexpr int n_of(int column) {
    return column / FragmentB::adjacent * FragmentB::adjacent * 8 + column % FragmentB::adjacent;
  }

 private:
  static constexpr int k_step = sizeof(T) < 8 ? 4 : 2;

  /// A thread's `Count` x `k_step` elements of one tile, read in packs along the tile's lines.
  /// `Lanes` threads, `LaneStride` apart, divide mn between them.
  template <class Tile, int Lanes, int LaneStride, int Count>
  struct OperandFragment {
    static constexpr int count = Count;
    static constexpr int adjacent = !Tile::mn_major ? 1 : Count < k_step ? Count : k_step;
    static constexpr int width = Tile::mn_major ? adjacent : k_step;

    KILN_DEVICE static u32 mn_of(int i) {
      return (i / adjacent * Lanes + threadIdx.x / LaneStride % Lanes) * adjacent + i % adjacent;
    }

    KILN_DEVICE OperandFragment(const T* tile, u32 mn, u32 k) {
      KILN_UNROLL
      for (int first = 0; first < Count * k_step; first += width) {
        const int i = Tile::mn_major ? first % Count : first / k_step;
        const int i_k = Tile::mn_major ? first / Count : 0;
        const auto pack = load_aligned<width>(tile + Tile::at(mn + mn_of(i), k + i_k));
        KILN_UNROLL
        for (int at = 0; at < width; ++at)
          (Tile::mn_major ? values[i + at][i_k] : values[i][at]) =
              convert<Accumulator>(pack.values[at]);
      }
    }

    Accumulator values[Count][k_step];
  };
  using FragmentA = OperandFragment<A, 4, 8, M / 4>;
  using FragmentB = OperandFragment<B, 8, 1, N / 8>;

  Accumulator accumulators_[FragmentA::count][FragmentB::count] = {};
};

/// Where a lane's accumulators lie in `M` x `N` of repeated atoms, in the terms above. An atom
/// has the same members for its own 16 x 16.
template <class Atom, int M, int N>
struct AtomLayout {
  static constexpr int rows = M / 16 * Atom::rows;
  static constexpr int atom_columns = 256 / wave_size / Atom::rows;
  static constexpr int columns = N / 16 * atom_columns;
  static constexpr int adjacent = Atom::adjacent;
  static constexpr int row_lanes = Atom::row_lanes;
  KILN_DEVICE static u32 m_of(int row) {
    return row / Atom::rows * 16 + Atom::m_of(row % Atom::rows);
  }
  KILN_DEVICE static u32 first_n() { return Atom::first_n(); }
  KILN_DEVICE static constexpr int n_of(int column) {
    return column / atom_columns * 16 + Atom::n_of(column % atom_columns);
  }
  /// Among the registers of a row of atoms, in which the packs of a lane's rows take turns.
  KILN_DEVICE static constexpr int register_of(int row, int column) {
    return (column / adjacent * Atom::rows + row % Atom::rows) * adjacent + column % adjacent;
  }
};

/// Of one atom's accumulators, whose corner is at `m` and `n`.
template <class Atom, class Accumulator, class Visit>
KILN_DEVICE void each_fragment_of(const Accumulator* accumulators, u32 m, u32 n,
                                  const Visit& visit) {
  constexpr int width = Atom::adjacent;
  KILN_UNROLL
  for (int pack = 0; pack < 256 / wave_size / width; ++pack)
    visit(m + Atom::m_of(pack % Atom::rows),
          n + Atom::first_n() + Atom::n_of(pack / Atom::rows * width),
          make_pack<width>([&](int i) { return accumulators[pack * width + i]; }));
}

/// A wave that repeats an MMA atom, which is 16 x 16 by `Atom::k_bytes` of k. The atom decides
/// which lane holds which accumulator. Its fragments are packs of words.
template <class Atom, class A, class B, int M, int N>
class AtomWarpTile : public AtomLayout<Atom, M, N> {
 public:
  using T = typename A::Element;
  using Accumulator = AccumulatorOf<T>;
  static constexpr int threads = wave_size;

  template <int K>
  KILN_DEVICE void multiply(const T* tile_a, const T* tile_b, u32 m, u32 n, u32 first_k) {
    static_assert(K * sizeof(T) % Atom::k_bytes == 0);
    KILN_UNROLL
    for (u32 k = 0; k < K; k += Atom::k_bytes / sizeof(T)) {
      const auto a =
          make_pack<M / 16>([&](int i) { return load<A>(tile_a, m + 16 * i, first_k + k); });
      KILN_UNROLL
      for (int j = 0; j < N / 16; ++j) {
        const auto b = load<B>(tile_b, n + 16 * j, first_k + k);
        KILN_UNROLL
        for (int i = 0; i < M / 16; ++i) multiply(accumulators_[i][j], a.values[i], b);
      }
    }
  }

  template <class Visit>
  KILN_DEVICE void each_fragment(const Visit& visit) const {
    KILN_UNROLL
    for (int at = 0; at < M / 16 * (N / 16); ++at) {
      const int i = at / (N / 16);
      const int j = at % (N / 16);
      each_fragment_of<Atom>(accumulators_[i][j], 16 * i, 16 * j, visit);
    }
  }

  KILN_DEVICE Accumulator& at(int row, int column) {
    const int place = this->register_of(row, column);
    return accumulators_[row / Atom::rows][place / per_lane][place % per_lane];
  }

 private:
  static constexpr int per_lane = 256 / wave_size;
  /// Without an instruction of their own, float8 become float16, which holds them exactly.
  static constexpr bool widens = is_float8<T> && !native::multiplies_float8;

  /// A widened fragment is two, each with half of every word's k.
  template <class Tile>
  KILN_DEVICE static auto load(const T* tile, u32 mn, u32 k) {
    const auto words = Atom::template load<Tile>(tile, mn, k);
    if constexpr (widens) {
      return make_pack<2>([&](int half) {
        return make_pack<sizeof(words) / 4>(
            [&](int i) { return native::widen_float8_pair<T>(words.values[i], half); });
      });
    } else {
      return words;
    }
  }

  template <class Fragment>
  KILN_DEVICE static void multiply(Accumulator* sums, const Fragment& a, const Fragment& b) {
    if constexpr (widens) {
      KILN_UNROLL
      for (int half = 0; half < 2; ++half)
        Atom::template multiply<f16>(sums, a.values[half], b.values[half]);
    } else {
      Atom::template multiply<T>(sums, a, b);
    }
  }

  Accumulator accumulators_[M / 16][N / 16][per_lane] = {};
};

}  // namespace kiln
