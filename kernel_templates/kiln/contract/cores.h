// The matrix primitive. A core is a team of threads that holds `Rows` x `Columns` sums, and adds to
// them the products of two tiles in shared memory. Each has:
//
//   threads                              the team's size
//   multiply<Depth>(a, b, row, column, k)  adds `Depth` products, from that corner of the tiles
//   each_sum(visit)                      calls visit(row, column, a pack of adjacent sums)
#pragma once

#include <kiln/contract/tile.h>
#include <kiln/convert.h>
#include <kiln/functors/arithmetic.h>

namespace kiln {

/// Integers wrap.
template <class Sum>
KILN_DEVICE Sum multiply_add(Sum a, Sum b, Sum sum) {
  if constexpr (is_float<Sum>) {
    return math::fma(a, b, sum);
  } else {
    return op::add(sum, op::multiply(a, b));
  }
}

/// The portable core, for any dtype and target: 4 x 8 threads, and plain arithmetic.
template <class A, class B, int Rows, int Columns>
class FmaCore {
 public:
  using T = typename A::Element;
  using Sum = SumOf<T>;
  static constexpr int threads = 32;

  template <int Depth>
  KILN_DEVICE void multiply(const T* a, const T* b, u32 row, u32 column, u32 first_k) {
    KILN_UNROLL
    for (u32 k = 0; k < Depth; k += step) {
      const Left left(a, row, first_k + k);
      const Right right(b, column, first_k + k);
      KILN_UNROLL
      for (int n = 0; n < step * Left::count * Right::count; ++n) {
        const int deep = n / (Left::count * Right::count);
        const int i = n / Right::count % Left::count;
        const int j = n % Right::count;
        sums_[i][j] = multiply_add(left.values[i][deep], right.values[j][deep], sums_[i][j]);
      }
    }
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) const {
    KILN_UNROLL
    for (int n = 0; n < Left::count * Right::count; ++n) {
      const int i = n / Right::count;
      const int j = n % Right::count;
      visit(Left::row_of(i), Right::row_of(j), Pack<Sum, 1>{{sums_[i][j]}});
    }
  }

 private:
  static constexpr int step = sizeof(T) < 8 ? 4 : 2;

  /// A thread's rows of one tile, `step` deep, read in packs along the tile's lines.
  template <class Tile, int Lanes, int LaneStride, int Count>
  struct Share {
    static constexpr int count = Count;
    static constexpr int adjacent = !Tile::along_rows ? 1 : Count < step ? Count : step;
    static constexpr int width = Tile::along_rows ? adjacent : step;

    KILN_DEVICE static u32 row_of(int i) {
      return (i / adjacent * Lanes + threadIdx.x / LaneStride % Lanes) * adjacent + i % adjacent;
    }

    KILN_DEVICE Share(const T* tile, u32 row, u32 k) {
      KILN_UNROLL
      for (int n = 0; n < Count * step; n += width) {
        const int i = Tile::along_rows ? n % Count : n / step;
        const int deep = Tile::along_rows ? n / Count : 0;
        const auto pack = load_aligned<width>(tile + Tile::at(row + row_of(i), k + deep));
        KILN_UNROLL
        for (int at = 0; at < width; ++at)
          (Tile::along_rows ? values[i + at][deep] : values[i][at]) = convert<Sum>(pack.values[at]);
      }
    }

    Sum values[Count][step];
  };
  using Left = Share<A, 4, 8, Rows / 4>;
  using Right = Share<B, 8, 1, Columns / 8>;

  Sum sums_[Left::count][Right::count] = {};
};

/// A wave that repeats an `Instruction` on 16 x 16 sums.
template <class Instruction, class A, class B, int Rows, int Columns>
class WaveCore {
 public:
  using T = typename A::Element;
  using Sum = f32;
  static constexpr int threads = wave_size;

  template <int Depth>
  KILN_DEVICE void multiply(const T* a, const T* b, u32 row, u32 column, u32 first_k) {
    KILN_UNROLL
    for (u32 k = 0; k < Depth; k += 32 / sizeof(T)) {
      const auto left = make_pack<Rows / 16>(
          [&](int i) { return Instruction::template load<A>(a, row + 16 * i, first_k + k); });
      KILN_UNROLL
      for (int j = 0; j < Columns / 16; ++j) {
        const auto right = Instruction::template load<B>(b, column + 16 * j, first_k + k);
        KILN_UNROLL
        for (int i = 0; i < Rows / 16; ++i)
          Instruction::template add<T>(sums_[i][j], left.values[i], right);
      }
    }
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) const {
    KILN_UNROLL
    for (int n = 0; n < Rows / 16 * (Columns / 16); ++n) {
      const int i = n / (Columns / 16);
      const int j = n % (Columns / 16);
      Instruction::each_sum(sums_[i][j], 16 * i, 16 * j, visit);
    }
  }

 private:
  f32 sums_[Rows / 16][Columns / 16][256 / wave_size] = {};
};

}  // namespace kiln
