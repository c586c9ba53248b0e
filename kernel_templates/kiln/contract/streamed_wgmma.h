// The streamed kernel's atom on sm_90, for 16-bit floats. wgmma takes half the time of mma.sync,
// and reads the rows from shared memory itself.
#pragma once

#include <kiln/contract/streamed_atoms.h>
#include <kiln/platform/hopper.h>

namespace kiln {

/// The weights are wgmma's A, from registers, and the rows its B. A lane's four k of each
/// instruction are neighbours, so the rows are permuted as they are copied, a word at a time.
template <class T, int M, int Columns, int Depth>
class WarpgroupStream {
  static constexpr int lines = M < 16 ? 16 : M;

 public:
  static constexpr int threads = native::warpgroup_threads;

  /// K-major panels with the 128B swizzle. A chunk has one word for each of the four patches.
  struct Rows {
    static constexpr int width = 2;
    static constexpr int size = lines * 4 * Depth;

    /// A warp's copy fills a line.
    KILN_DEVICE static u32 k_of(u32 pack) {
      return pack / 8 % 4 * Depth + (pack / 32 * 8 + pack % 8) * 2;
    }
    KILN_DEVICE static u32 at(u32 m, u32 k) {
      const u32 word = k % Depth / 2;
      return (word / 8 * lines + m) * 64 + (word ^ m) % 8 * 8 + k / Depth * 2;
    }
    KILN_DEVICE static void publish() { native::fence_async_proxy(); }
  };

  KILN_DEVICE WarpgroupStream() { fence_sums(); }

  template <class Weights>
  KILN_DEVICE void multiply(const Weights& weight, const T* rows, bool exists) {
    const WeightPairs<T, Columns, Depth, Weights> pairs(weight, exists);
    const u64 b = native::matrix_descriptor(rows, lines * 128);
    KILN_UNROLL
    for (int first = 0; first < instructions; first += batch) {
      // All four warps must meet at the same wgmma, however each computes its weights.
      Pack<u32, 4> a[batch];
      pairs.choose([&](const auto& fragment) KILN_INLINE {
        KILN_UNROLL
        for (int i = first; i < first + batch; ++i)
          a[i - first] = fragment(tile_of(i) * 2, k_of(i));
      });
      KILN_UNROLL
      for (int i = 0; i < 4 * batch; ++i) native::fence_register(a[i / 4].values[i % 4]);
      native::wgmma_fence();
      KILN_UNROLL
      for (int i = first; i < first + batch; ++i) {
        const u32 bytes = k_of(i) / 16 * lines * 128 + k_of(i) % 16 * 8;
        native::wgmma<T, lines, false>(sums_[tile_of(i)], a[i - first], native::advanced(b, bytes));
      }
      native::wgmma_commit_group();
      native::wgmma_wait_group<0>();
    }
  }

  template <class Visit>
  KILN_DEVICE void each_sum(const Visit& visit) {
    fence_sums();
    each_sum_of_tiles<M>(sums_, visit);
  }

 private:
  static constexpr int tiles = Columns / 2;
  static constexpr int instructions = tiles * Depth / 4;
  /// A warp waits for so many while others compute their weights. More would leave room for fewer
  /// warps.
  static constexpr int batch = least(instructions, 4);

  KILN_DEVICE static constexpr int tile_of(int instruction) { return instruction % tiles; }
  KILN_DEVICE static constexpr int k_of(int instruction) { return instruction / tiles * 4; }

  KILN_DEVICE void fence_sums() {
    KILN_UNROLL
    for (int i = 0; i < tiles * lines / 2; ++i) native::fence_register(sums_[i % tiles][i / tiles]);
  }

  f32 sums_[tiles][lines / 2] = {};
};

}  // namespace kiln
