// The GEMM for a short k whose A has no aligned packs, such as a convolution of three channels.
//
// A block keeps all of its columns of B in shared memory, and where each k lies in A. Its warps
// then work alone, on 32 rows at a time. Their lanes load the elements of A straight into mma's
// fragments, where L1 serves the windows that overlap.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/mma.h>
#include <kiln/grid.h>

namespace kiln {

constexpr int gathered_warps = 8;

/// A work tile is `rows` x `N`. k is at most `K`, a multiple of 16. `Width` is that of the
/// epilogue's packs.
template <int N, int K, int Width, class Index, class A, class B, class... Epilogue>
KILN_DEVICE void contract_gathered(const ProblemShape<Index>& problem, Index rows, const A& a,
                                   const B& b, const Epilogue&... epilogue) {
  using T = typename A::Element;
  using Tile = SharedTile<T, N, (K + 63) / 64 * 64, false>;
  using Subtile = EpilogueTile<f32, 16, N, 1>;
  constexpr u32 threads = gathered_warps * wave_size;
  const u32 warp = threadIdx.x / wave_size;
  T* tile_b = dynamic_shared<T>();
  auto* sums = reinterpret_cast<f32*>(tile_b + Tile::size);
  auto* along_k = reinterpret_cast<typename A::Where*>(sums + gathered_warps * Subtile::size);
  const Subtile subtile{sums + warp * Subtile::size};

  const auto element = [](const auto& operand, const auto& at, bool exists) KILN_INLINE {
    return exists & operand.has(at) ? operand.data[at.values[0]] : T{};
  };

  const auto multiply = [&](Index top, f32(&accumulators)[2][N / 16][8]) KILN_INLINE {
    const auto starts = make_pack<4>([&](int i) {
      const Index m = top + static_cast<Index>(i / 2 * 16 + MmaAtom::m_of(i % 2));
      return a.mn.locate(least(m, problem.m - 1), a.origin);
    });
    const auto step = [&](u32 k, bool may_end) KILN_INLINE {
      Pack<T, 2> pairs[2][4];
      KILN_UNROLL
      for (int column = 0; column < 4; ++column) {
        const u32 own = k + MmaAtom::first_n() + MmaAtom::n_of(column);
        const auto offset = along_k[own];
        KILN_UNROLL
        for (int i = 0; i < 4; ++i)
          pairs[i / 2][column / 2 * 2 + i % 2].values[column % 2] = element(
              a, starts.values[i].plus(offset), !may_end || static_cast<Index>(own) < problem.k);
      }
      KILN_UNROLL
      for (int j = 0; j < N / 16; ++j) {
        const auto weights = MmaAtom::load<Tile>(tile_b, 16 * j, k);
        KILN_UNROLL
        for (int i = 0; i < 2; ++i)
          MmaAtom::multiply<T>(accumulators[i][j],
                               make_pack<4>([&](int at) { return bit_cast<u32>(pairs[i][at]); }),
                               weights);
      }
    };
    KILN_UNROLL
    for (u32 k = 0; k < K; k += 16) step(k, k + 16 == K);
  };

  each_block(problem.work_tiles, [&](Index number) KILN_INLINE {
    const Index tiles_n = (problem.n + N - 1) / N;
    const Index first_m = number / tiles_n * rows;
    const Index first_n = number % tiles_n * N;
    for (u32 k = threadIdx.x; k < K; k += threads)
      along_k[k] = a.k.locate(least<Index>(k, problem.k - 1));
    for (u32 at = threadIdx.x; at < N * K; at += threads) {
      const Index n = least<Index>(first_n + at / K, problem.n - 1);
      const Index k = at % K;
      tile_b[Tile::at(at / K, at % K)] =
          element(b, b.k.locate(least(k, problem.k - 1), b.mn.locate(n, b.origin)), k < problem.k);
    }
    __syncthreads();

    KILN_KEEP_ROLLED
    for (Index top = first_m + warp * 32; top < least(first_m + rows, problem.m);
         top += gathered_warps * 32) {
      f32 accumulators[2][N / 16][8] = {};
      multiply(top, accumulators);
      KILN_UNROLL
      for (int i = 0; i < 2; ++i) {
        KILN_UNROLL
        for (int j = 0; j < N / 16; ++j)
          each_fragment_of<MmaAtom>(accumulators[i][j], 0, 16 * j,
                                    [&](u32 m, u32 n, const auto& pack)
                                        KILN_INLINE { subtile.put(0, m, n, pack); });
        native::sync_warp();
        subtile.template finish<wave_size, Width>(problem, Index{0}, top + 16 * i, first_n,
                                                  epilogue...);
        native::sync_warp();
      }
    }
  });
}

}  // namespace kiln
