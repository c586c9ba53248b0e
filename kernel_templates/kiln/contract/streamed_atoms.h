// How a warp of the streamed kernel multiplies. Its lanes stand 8 along n by 4 along k, and each
// has `Columns` x `Depth` weights. Each kind has:
//
//   multiply(weight, rows, exists)  adds the products of the lane's weights, `weight(column, k)`,
//                                   and its part of each row, `rows(m, k)`
//   each_sum(visit)                 calls visit(m, column, sum), in one of the lanes of that column
//
// A lane that is past the end of k has some other lane's weights, and rows of zeros.
#pragma once

#include <kiln/contract/prologue.h>
#include <kiln/platform/matrix.h>
#include <kiln/platform/streaming.h>

namespace kiln {

/// For any float and target.
template <class T, int M, int Columns, int Depth>
class FmaStream {
 public:
  template <class Weights, class Rows>
  KILN_DEVICE void multiply(const Weights& weight, const Rows& rows, bool exists) {
    if (!exists) return;
    KILN_UNROLL
    for (int k = 0; k < Depth; k += width) {
      const auto weights = make_pack<Columns * width>([&](int i) KILN_INLINE {
        return convert<f32>(convert<T>(value_of(weight(i / width, k + i % width))));
      });
      KILN_UNROLL
      for (int m = 0; m < M; ++m) {
        const auto row = load_aligned<width>(rows(m, k));
        KILN_UNROLL
        for (int i = 0; i < Columns * width; ++i) {
          f32& sum = sums_[m][i / width];
          sum = math::fma(weights.values[i], convert<f32>(row.values[i % width]), sum);
        }
      }
    }
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) const {
    KILN_UNROLL
    for (int i = 0; i < M * Columns; ++i) {
      f32 sum = sums_[i / Columns][i % Columns];
      sum += shuffle_xor(sum, 1);
      sum += shuffle_xor(sum, 2);
      if (threadIdx.x % 4 == 0) visit(i / Columns, i % Columns, sum);
    }
  }

 private:
  static constexpr int width = 4;

  f32 sums_[M][Columns] = {};
};

#if defined(KILN_HOST_WAVE_SIZE) || __CUDA_ARCH__ >= 800

/// For 16-bit floats. The weights are mma's 16-row operand, and the rows its 8-column one. A lane
/// gives it any two of its columns and any four of its k. That permutes k, but alike on both sides,
/// so nothing moves between lanes.
template <class T, int M, int Columns, int Depth>
class MmaStream {
 public:
  template <class Weights, class Rows>
  KILN_DEVICE void multiply(const Weights& weight, const Rows& rows, bool exists) {
    if constexpr (is_affine<decltype(weight(0, 0))>) {
      u32 misfits = 0;
      KILN_UNROLL
      for (int i = 0; i < Columns * Depth; i += 2) misfits |= weight(i / Depth, i % Depth).misfit();
      if (__builtin_expect(native::in_all_lanes(exists && misfits == 0), true)) {
        return multiply_pairs(rows, [&](int column, int k) KILN_INLINE {
          return weight(column, k).pair_with(weight(column, k + 1).code);
        });
      }
    }
    multiply_pairs(rows, [&](int column, int k) KILN_INLINE {
      const u32 pair = native::round_pair<T>(value_of(weight(column, k)),  //
                                             value_of(weight(column, k + 1)));
      return exists ? pair : 0;
    });
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) const {
    KILN_UNROLL
    for (int i = 0; i < atoms_m * Columns * 2; ++i) {
      const int atom = i / (Columns * 2);
      const u32 m = atom * 8 + threadIdx.x % 4 * 2 + i % 2;
      if (m < M) visit(m, i / 2 % Columns, sums_[atom][i % (Columns * 2)]);
    }
  }

 private:
  static constexpr int atoms_m = (M + 7) / 8;
  static constexpr int width = Depth < 8 ? Depth : 8;

  template <class Rows, class Pairs>
  KILN_DEVICE void multiply_pairs(const Rows& rows, const Pairs& pair) {
    KILN_UNROLL
    for (int first = 0; first < Depth; first += width) {
      // With fewer than 8 rows, some are multiplied twice.
      const auto b = make_pack<atoms_m>([&](int atom) KILN_INLINE {
        const u32 m = atom * 8 + threadIdx.x % 32 / 4 % M;
        return bit_cast<Pack<Pack<u32, 2>, width / 4>>(load_aligned<width>(rows(m, first)));
      });
      KILN_UNROLL
      for (int k = 0; k < width; k += 4) {
        KILN_UNROLL
        for (int column = 0; column < Columns; column += 2) {
          const auto a = make_pack<4>(
              [&](int i) KILN_INLINE { return pair(column + i % 2, first + k + i / 2 * 2); });
          KILN_UNROLL
          for (int atom = 0; atom < atoms_m; ++atom)
            native::mma<T>(sums_[atom] + column * 2, a, b.values[atom].values[k / 4]);
        }
      }
    }
  }

  f32 sums_[atoms_m][Columns * 2] = {};
};

#endif

}  // namespace kiln
