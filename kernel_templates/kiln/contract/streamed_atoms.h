// How a warp of the streamed kernel multiplies. Its lanes stand 8 along n by 4 along k, and each
// has `Columns` x `Depth` weights. Each kind has:
//
//   threads                         how many multiply together, by the same rows
//   Rows                            how the rows of one step lie in shared memory
//   multiply(weight, rows, exists)  adds the products of the lane's weights, `weight(column, k)`
//   each_sum(visit)                 calls visit(m, column, sum), in one of the lanes of that column
//
// A lane that is past the end of k has some other lane's weights, and rows of zeros.
#pragma once

#include <kiln/contract/prologue.h>
#include <kiln/platform/matrix.h>
#include <kiln/platform/streaming.h>

namespace kiln {

/// For each row, the parts that meet the 4 patches. A part is an odd number of 16-byte chunks, so
/// that no reads conflict.
template <class T, int M, int Depth>
struct PaddedRows {
  static constexpr int chunk = 16 / sizeof(T);
  static constexpr int part = Depth + (Depth > chunk ? chunk : 0);
  /// Of the packs that are copied, and of the whole.
  static constexpr int width = least(Depth, chunk);
  static constexpr int size = M * 4 * part;

  KILN_DEVICE static u32 k_of(u32 pack) { return pack * width; }
  KILN_DEVICE static u32 at(u32 m, u32 k) { return (m * 4 + k / Depth) * part + k % Depth; }
  KILN_DEVICE static u32 own_part(u32 m) { return (m * 4 + threadIdx.x % 4) * part; }
  /// Between a thread's copies and the barrier.
  KILN_DEVICE static void publish() {}
};

/// For any float and target.
template <class T, int M, int Columns, int Depth>
class FmaStream {
 public:
  static constexpr int threads = 32;
  using Rows = PaddedRows<T, M, Depth>;

  template <class Weights>
  KILN_DEVICE void multiply(const Weights& weight, const T* rows, bool exists) {
    if (!exists) return;
    KILN_UNROLL
    for (int k = 0; k < Depth; k += width) {
      const auto weights = make_pack<Columns * width>([&](int i) KILN_INLINE {
        return convert<f32>(convert<T>(value_of(weight(i / width, k + i % width))));
      });
      KILN_UNROLL
      for (int m = 0; m < M; ++m) {
        const auto row = load_aligned<width>(rows + Rows::own_part(m) + k);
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

/// A lane's weights as the A operand of mma or wgmma, which takes any two of its columns and any
/// four of its k. That permutes k, but alike on both sides, so nothing moves between lanes.
template <class T, int Columns, int Depth, class Weights>
class WeightPairs {
 public:
  KILN_DEVICE WeightPairs(const Weights& weight, bool exists) : weight_(weight), exists_(exists) {
    if constexpr (is_affine<decltype(weight(0, 0))>) {
      u32 misfits = 0;
      KILN_UNROLL
      for (int i = 0; i < Columns * Depth; i += 2) misfits |= weight(i / Depth, i % Depth).misfit();
      are_packed_ = native::in_all_lanes(exists && misfits == 0);
    }
  }

  /// Calls `use(fragment)` with the quickest `fragment(column, k)` that serves the whole warp.
  template <class Use>
  KILN_DEVICE void choose(const Use& use) const {
    if constexpr (is_affine<decltype(weight_(0, 0))>) {
      if (__builtin_expect(are_packed_, true)) {
        return use_pairs(use, [&](int column, int k) KILN_INLINE {
          return weight_(column, k).pair_with(weight_(column, k + 1).code);
        });
      }
    }
    use_pairs(use, [&](int column, int k) KILN_INLINE {
      const u32 pair = native::round_pair<T>(value_of(weight_(column, k)),  //
                                             value_of(weight_(column, k + 1)));
      return exists_ ? pair : 0;
    });
  }

 private:
  template <class Use, class Pairs>
  KILN_DEVICE static void use_pairs(const Use& use, const Pairs& pair) {
    use([&](int column, int k) KILN_INLINE {
      return make_pack<4>([&](int i) KILN_INLINE { return pair(column + i % 2, k + i / 2 * 2); });
    });
  }

  const Weights& weight_;
  bool exists_;
  bool are_packed_ = false;
};

/// A tile is two columns of each lane, with four sums for every 8 rows.
template <int M, int Tiles, int Count, class Visit>
KILN_DEVICE void each_sum_of_tiles(const f32 (&sums)[Tiles][Count], const Visit& visit) {
  KILN_UNROLL
  for (int at = 0; at < Tiles * Count; ++at) {
    const int i = at % Count;
    const u32 m = i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
    if (m < M) visit(m, at / Count * 2 + i / 2 % 2, sums[at / Count][i]);
  }
}

/// For 16-bit floats. The weights are mma's 16-row operand, and the rows its 8-column one.
template <class T, int M, int Columns, int Depth>
class MmaStream {
 public:
  static constexpr int threads = 32;
  using Rows = PaddedRows<T, M, Depth>;

  template <class Weights>
  KILN_DEVICE void multiply(const Weights& weight, const T* rows, bool exists) {
    WeightPairs<T, Columns, Depth, Weights>(weight, exists)
        .choose([&](const auto& fragment) KILN_INLINE {
          KILN_UNROLL
          for (int k = 0; k < Depth; k += width) multiply_chunk(fragment, rows, k);
        });
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) const {
    each_sum_of_tiles<M>(sums_, visit);
  }

 private:
  static constexpr int atoms_m = (M + 7) / 8;
  static constexpr int width = Rows::width;

  template <class Fragments>
  KILN_DEVICE void multiply_chunk(const Fragments& fragment, const T* rows, int first) {
    // With fewer than 8 rows, some are multiplied twice.
    const auto b = make_pack<atoms_m>([&](int atom) KILN_INLINE {
      const T* part = rows + Rows::own_part(atom * 8 + threadIdx.x % 32 / 4 % M);
      return bit_cast<Pack<Pack<u32, 2>, width / 4>>(load_aligned<width>(part + first));
    });
    KILN_UNROLL
    for (int k = 0; k < width; k += 4) {
      KILN_UNROLL
      for (int tile = 0; tile < Columns / 2; ++tile) {
        const Pack<u32, 4> a = fragment(tile * 2, first + k);
        KILN_UNROLL
        for (int atom = 0; atom < atoms_m; ++atom)
          native::mma<T>(sums_[tile] + atom * 4, a, b.values[atom].values[k / 4]);
      }
    }
  }

  f32 sums_[Columns / 2][atoms_m * 4] = {};
};

#endif

}  // namespace kiln
