// The warpgroup tile of sm_90, for 16-bit floats. Its atom is wgmma, 64 x `N` x 16, which reads
// both operands from shared memory and runs asynchronously. Each of the four warps holds 16 of
// the atom's 64 rows of accumulators, laid out as mma.sync's are.
#pragma once

#include <kiln/contract/mma.h>
#include <kiln/platform/hopper.h>

namespace kiln {

template <class A, class B, int M, int N>
class WarpgroupTile {
 public:
  using T = typename A::Element;
  using Accumulator = f32;
  static constexpr int threads = native::warpgroup_threads;

  KILN_DEVICE WarpgroupTile() { fence_accumulators(); }

  /// Only starts the work. The tiles are in use until one of the two waits has covered it.
  template <int K>
  KILN_DEVICE void multiply(const T* tile_a, const T* tile_b, u32 m, u32 n, u32 first_k) {
    const u64 a = native::matrix_descriptor(tile_a + A::at(m, first_k), A::lines * 128);
    const u64 b = native::matrix_descriptor(tile_b + B::at(n, first_k), B::lines * 128);
    native::wgmma_fence();
    KILN_UNROLL
    for (u32 k = 0; k < K; k += 16) {
      KILN_UNROLL
      for (int i = 0; i < M / 64; ++i) {
        native::wgmma<T, N, A::mn_major, B::mn_major>(
            accumulators_[i], a + A::at(64 * i, k) / A::chunk, b + B::at(0, k) / B::chunk);
      }
    }
    native::wgmma_commit_group();
  }

  KILN_DEVICE void wait_for_all_but_last() { native::wgmma_wait_group<1>(); }

  KILN_DEVICE void wait_for_all() {
    native::wgmma_wait_group<0>();
    fence_accumulators();
  }

  /// A warp hands its accumulators to the epilogue in subtiles of 16 x 64.
  static constexpr int subtiles = M / 64 * (N / 64);
  KILN_DEVICE static u32 m_of(int subtile) {
    return subtile / (N / 64) * 64 + threadIdx.x % threads / wave_size * 16;
  }
  KILN_DEVICE static u32 n_of(int subtile) { return subtile % (N / 64) * 64; }

  /// Its m and n count from the subtile's corner.
  template <class Visit>
  KILN_DEVICE void each_fragment(int subtile, const Visit& visit) const {
    KILN_UNROLL
    for (int j = 0; j < 4; ++j)
      each_fragment_of<MmaAtom>(accumulators_[subtile / (N / 64)] + n_of(subtile) / 2 + 8 * j, 0,
                                16 * j, visit);
  }

 private:
  KILN_DEVICE void fence_accumulators() {
    KILN_UNROLL
    for (int at = 0; at < M / 64 * (N / 2); ++at)
      native::fence_register(accumulators_[at / (N / 2)][at % (N / 2)]);
  }

  f32 accumulators_[M / 64][N / 2] = {};
};

}  // namespace kiln
