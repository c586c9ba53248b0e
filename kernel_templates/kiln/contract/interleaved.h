// The interleaved pipeline, for float32 and float64, whose arithmetic is slow enough to hide all
// else if it never pauses. Its stages are the multistage pipeline's. But a warp tile reads its
// fragments one step ahead, from one k tile into the next too, and the copies are spread among the
// steps: a burst of them would hold up every warp's reads.
//
// In place of multiply<K>, its warp tiles have:
//
//   step                 how many k they multiply at once
//   read(a, b)           a thread's fragments of the step that has its corner at these addresses
//   multiply(fragments)
#pragma once

#include <kiln/contract/pitched_tile.h>
#include <kiln/contract/tiled.h>

namespace kiln {

struct Interleaved {
  template <class Config, class Index, class OperandA, class OperandB>
  KILN_DEVICE static void accumulate(typename Config::WarpTile& warp_tile,
                                     const ProblemShape<Index>& problem,
                                     const WorkTile<Index>& work, const OperandA& a,
                                     const OperandB& b) {
    using A = typename Config::A;
    using B = typename Config::B;
    using WarpTile = typename Config::WarpTile;
    constexpr int ahead = Config::stages - 1;
    constexpr int steps = Config::warp_k / WarpTile::step;
    // Of the copies. Each part costs three idle instructions, which ptxas puts after a read.
    constexpr int parts = least(steps, 8);
    const PitchedTileLoader<A, Config::threads, OperandA, Index> loader_a(a, work.batch, work.m,
                                                                          problem.m);
    const PitchedTileLoader<B, Config::threads, OperandB, Index> loader_b(b, work.batch, work.n,
                                                                          problem.n);
    const Index k_begin = work.first_k_tile * A::k;
    const Index k_end = least(k_begin + work.k_tiles * A::k, problem.k);
    const auto load = [&](int part, u32 stage, Index k) KILN_INLINE {
      loader_a.template load<parts>(part, Config::tile_a(stage), k, k_end);
      loader_b.template load<parts>(part, Config::tile_b(stage), k, k_end);
      if (part + 1 == parts) native::async_copy_commit_group();
    };
    const auto await = []() KILN_INLINE {
      native::async_copy_wait_group<ahead - 1>();
      __syncthreads();
    };
    const auto read = [](u32 stage, int step) KILN_INLINE {
      const auto k = static_cast<int>(Config::slice() * Config::warp_k) + step * WarpTile::step;
      return WarpTile::read(Config::tile_a(stage) + A::at(static_cast<int>(Config::first_m()), k),
                            Config::tile_b(stage) + B::at(static_cast<int>(Config::first_n()), k));
    };

    KILN_KEEP_ROLLED
    for (int stage = 0; stage < ahead; ++stage) {
      KILN_UNROLL
      for (int part = 0; part < parts; ++part) load(part, stage, k_begin + stage * A::k);
    }
    await();
    u32 write_stage = ahead;
    u32 read_stage = 0;
    auto fragments = read(0, 0);
    // The last k tiles start copies of zeros, which keeps every branch out of the loop.
    KILN_KEEP_ROLLED
    for (Index k = k_begin; k < k_end; k += A::k) {
      KILN_UNROLL
      for (int step = 0; step < steps; ++step) {
        if (step * parts % steps == 0) load(step * parts / steps, write_stage, k + ahead * A::k);
        if (step + 1 == steps) {
          await();
          write_stage = read_stage;
          read_stage = Config::next_stage(read_stage);
        }
        const auto next = read(read_stage, (step + 1) % steps);
        warp_tile.multiply(fragments);
        fragments = next;
      }
    }
    native::async_copy_wait_group<0>();
  }
};

}  // namespace kiln
