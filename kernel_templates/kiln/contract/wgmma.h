// The warpgroup tile of sm_90. Its atom is wgmma, 64 x `N` by 32 bytes of k, which reads both
// operands from shared memory and runs asynchronously. Each of the four warps holds 16 of the
// atom's 64 rows of accumulators, laid out as mma.sync's are.
#pragma once

#include <kiln/contract/shared_tile.h>
#include <kiln/platform/hopper.h>

namespace kiln {
namespace native {

/// In platform/wgmma_k_major.h.
template <class T, int N, class Accumulator>
KILN_DEVICE void wgmma_k_major(Accumulator (&d)[N / 2], u64 a, u64 b, bool accumulates);

}  // namespace native

/// A lane's accumulators of a warp's 16 x `N`, in pairs that are adjacent along n.
template <class Accumulator, int N>
struct SubtileFragment {
  static constexpr int pair_count = N / 4;

  KILN_DEVICE static u32 m_of(int pair) { return threadIdx.x % wave_size / 4 + pair % 2 * 8; }
  KILN_DEVICE static u32 n_of(int pair) { return threadIdx.x % 4 * 2 + pair / 2 * 8; }

  Pack<Accumulator, 2> pairs[pair_count];
};

template <class A, class B, int M, int N>
class WarpgroupTile {
 public:
  using T = typename A::Element;
  using Accumulator = AccumulatorOf<T>;
  /// Whether multiply() returns with its work in flight.
  static constexpr bool is_asynchronous = !is_float8<T>;

  /// Adds the products of a k tile, or with `is_first` starts from them. The tiles are in use until
  /// one of the two waits has covered it.
  KILN_DEVICE void multiply(const T* tile_a, const T* tile_b, u32 m, bool is_first) {
    const u64 a = native::matrix_descriptor(tile_a + A::at(m, 0), A::lines * 128);
    const u64 b = native::matrix_descriptor(tile_b, B::lines * 128);
    if constexpr (is_asynchronous) {
      native::wgmma_fence();
      KILN_UNROLL
      for (u32 k = 0; k < A::k; k += k_step) {
        KILN_UNROLL
        for (int i = 0; i < M / 64; ++i)
          start<N>(accumulators_[i], a, b, 64 * i, 0, k, k > 0 || !is_first);
      }
      native::wgmma_commit_group();
    } else {
      KILN_UNROLL
      for (int part = 0; part < M / 64 * N / part_n; ++part)
        promote(a, b, part / (N / part_n), part % (N / part_n) * part_n);
    }
  }

  /// Before a work tile's first multiply().
  KILN_DEVICE void reset() {
    if constexpr (!is_asynchronous) {
      KILN_UNROLL
      for (int at = 0; at < M / 64 * (N / 2); ++at) accumulators_[at / (N / 2)][at % (N / 2)] = 0;
    }
  }

  KILN_DEVICE void wait_for_all_but_last() { native::wgmma_wait_group<1>(); }

  KILN_DEVICE void wait_for_all() {
    native::wgmma_wait_group<0>();
    KILN_UNROLL
    for (auto& row : accumulators_) fence(row);
  }

  /// Of the warp's 16 rows in this 64 of them, from column `n` on. Both must be constants. Where
  /// two `Products` lie side by side, an element is a Pack of both their sums.
  template <int Width, int Products>
  KILN_DEVICE auto fragment(int i, int n) const {
    const auto element = [&](int at) {
      const Accumulator* first = accumulators_[i] + n / 2 + at;
      if constexpr (Products == 1) {
        return *first;
      } else {
        return Pack<Accumulator, 2>{{first[0], first[N / 4]}};
      }
    };
    SubtileFragment<decltype(element(0)), Width> fragment;
    KILN_UNROLL
    for (int at = 0; at < Width / 2; ++at) fragment.pairs[at / 2].values[at % 2] = element(at);
    return fragment;
  }

 private:
  static constexpr u32 k_step = 32 / sizeof(T);
  /// What promote() has registers for, beside the accumulators.
  static constexpr int part_n = (M / 64 + 1) * N <= 384 ? N : N / 2;

  template <int Width>
  KILN_DEVICE static void start(Accumulator (&sums)[Width / 2], u64 a, u64 b, u32 m, u32 n, u32 k,
                                bool accumulates) {
    a = native::advanced(a, A::at(m, k) * sizeof(T));
    b = native::advanced(b, B::at(n, k) * sizeof(T));
    if constexpr (is_half<T>) {
      native::wgmma<T, Width, A::mn_major, B::mn_major>(sums, a, b, accumulates);
    } else {
      native::wgmma_k_major<T, Width>(sums, a, b, accumulates);
    }
  }

  /// wgmma keeps only about 14 bits of a sum of float8 products. So it sums one k tile, which is
  /// then added in float32, while the other warpgroup has the tensor cores.
  KILN_DEVICE void promote(u64 a, u64 b, int i, int n) {
    native::wgmma_fence();
    KILN_UNROLL
    for (u32 k = 0; k < A::k; k += k_step) start<part_n>(part_, a, b, 64 * i, n, k, k > 0);
    native::wgmma_commit_group();
    native::wgmma_wait_group<0>();
    fence(part_);
    KILN_UNROLL
    for (int at = 0; at < part_n / 2; ++at) {
      accumulators_[i][n / 2 + at] += part_[at];
      native::fence_register(accumulators_[i][n / 2 + at]);
    }
  }

  template <int Count>
  KILN_DEVICE static void fence(Accumulator (&sums)[Count]) {
    KILN_UNROLL
    for (Accumulator& sum : sums) native::fence_register(sum);
  }

  Accumulator accumulators_[M / 64][N / 2] = {};
  Accumulator part_[is_asynchronous ? 1 : part_n / 2] = {};
};

}  // namespace kiln
