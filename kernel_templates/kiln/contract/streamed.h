// A product of a few rows, m x k, by weights, n x k, that a prologue computes as they are loaded.
//
// Each weight is computed in the registers of the one lane that multiplies it. A step of a warp is
// 4 patches along k, by a multiple of 8 along n. A block's warps divide n and k, and the
// epilogue adds up their sums in order. The rows, which every warp needs, pass through two stages
// of shared memory.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/patch_stream.h>
#include <kiln/contract/streamed_atoms.h>
#include <kiln/grid.h>
#include <kiln/platform/dependent_launch.h>

namespace kiln {

/// A lane has `Patches` patches of `PatchN` x `PatchK`, and the copies of `Ahead` steps in flight.
/// A k tile, of which the rows fill a stage, is `Steps` of each warp: no fewer than `Ahead`. With
/// `Ragged`, k may end within a warp's step.
template <template <class, int, int, int> class Atom, class T, int M, int PatchN, int PatchK,
          int Patches, int WarpsN, int WarpsK, int Ahead, int Steps, int EpilogueWidth, bool Ragged,
          class Splits>
struct StreamedConfig {
  using Cluster = Splits;
  static constexpr bool ragged = Ragged;
  using Element = T;
  using Stream = Atom<T, M, Patches * PatchN, PatchK>;
  static constexpr int patch_n = PatchN;
  static constexpr int patch_k = PatchK;
  static constexpr int patches = Patches;
  static constexpr int warps_k = WarpsK;
  static constexpr int ahead = Ahead;
  static constexpr int steps = Steps;
  static constexpr int epilogue_width = EpilogueWidth;

  static constexpr int threads = 32 * WarpsN * WarpsK;
  static constexpr int step_k = WarpsK * 4 * PatchK;
  static constexpr int tile_m = M;
  static constexpr int tile_n = WarpsN * Patches * 8 * PatchN;
  static constexpr int tile_k = Steps * step_k;

  /// The shuffle shows the compiler that a warp's lanes branch alike on it.
  KILN_DEVICE static u32 warp_k() {
    return shuffle(threadIdx.x / Stream::threads % WarpsK,
                   static_cast<int>(threadIdx.x % wave_size / 32 * 32));
  }
  /// Where one of this warp's patches is, counted within the block tile.
  KILN_DEVICE static u32 along_n(int patch, u32 lane) {
    constexpr u32 together = Stream::threads / 32;
    const u32 warp = threadIdx.x / 32;
    return ((warp / together / WarpsK * together + warp % together) * Patches + patch) * 8 +
           lane / 4;
  }
};

/// The rows of a k tile in shared memory: those of each step, for each warp along k.
template <class Config>
struct RowStage {
  using T = typename Config::Element;
  using Rows = typename Config::Stream::Rows;
  static constexpr int size = Config::steps * Config::warps_k * Rows::size;

  T* data;

  /// Starts to copy from this corner. What lies past the end of k is 0. Rows past the end of m are
  /// left as they are, since nothing comes of their products.
  template <class Index, class View>
  KILN_DEVICE void fill(const ProblemShape<Index>& problem, const View& rows,
                        const WorkTile<Index>& work, Index first_k) const {
    const u32 own = threadIdx.x % threads_k;
    const Index column = first_k + static_cast<Index>(k_of(own));
    const auto count = static_cast<u32>(least<Index>(Config::tile_m, problem.m - work.m));
    KILN_KEEP_ROLLED
    for (u32 m = threadIdx.x / threads_k; m < count; m += Config::threads / threads_k) {
      const Index row = (work.batch * problem.m + work.m + static_cast<Index>(m)) * problem.k;
      T* const to = data + at(m, own);
      if (first_k + Config::tile_k <= problem.k) {
        KILN_UNROLL
        for (int pack = 0; pack < row_packs; pack += threads_k)
          copy(to + at(0, pack), rows, row + column + static_cast<Index>(k_of(pack)), true);
        continue;
      }
      KILN_KEEP_ROLLED
      for (int pack = 0; pack < row_packs; pack += threads_k) {
        const Index k = column + static_cast<Index>(k_of(pack));
        copy(to + at(0, pack), rows, row + (k < problem.k ? k : 0), k < problem.k);
      }
    }
  }

 private:
  static constexpr int width = Rows::width;
  static constexpr int step_packs = 4 * Config::patch_k / width;
  static constexpr int row_packs = Config::tile_k / width;
  /// The threads that share a row: a power of two, so that each one's copies are a constant apart.
  static constexpr int multiples =
      row_packs | Config::threads | greatest(Config::threads / 32 / Config::tile_m, 1) * 32;
  static constexpr int threads_k = multiples & -multiples;

  KILN_DEVICE static u32 k_of(u32 pack) {
    return pack / step_packs * 4 * Config::patch_k + Rows::k_of(pack % step_packs);
  }
  KILN_DEVICE static u32 at(u32 m, u32 pack) {
    return pack / step_packs * Rows::size + Rows::at(m, Rows::k_of(pack % step_packs));
  }

  template <class Index, Access How, class Layout>
  KILN_DEVICE static void copy(T* to, const Input<T, How, Layout>& rows, Index flat, bool exists) {
    if constexpr (How == Access::aligned && native::has_async_copy<width * sizeof(T)>) {
      native::async_copy<width>(to, rows.data + rows.layout.offset(flat), exists ? width : 0);
    } else {
      const Pack<T, width> loaded = rows.template open<width>(flat);
      store_aligned<width>(to, exists ? loaded : Pack<T, width>{});
    }
  }
};

/// Adds up the sums of the warps along k, in order, and applies the epilogue.
template <class Config, class Index, class... Epilogue>
KILN_DEVICE void finish_streamed(typename Config::Stream& stream,
                                 const ProblemShape<Index>& problem, const WorkTile<Index>& work,
                                 u32 warp_k, const Epilogue&... epilogue) {
  using Cluster = typename Config::Cluster;
  constexpr int part_n = Config::tile_n / Cluster::blocks;
  const EpilogueTile<f32, Config::tile_m, part_n, Config::warps_k, Cluster> tile{
      dynamic_shared<f32>()};
  // The sums take the place of the stages.
  __syncthreads();
  stream.each_sum([&](u32 m, int column, f32 sum) KILN_INLINE {
    const u32 n = Config::along_n(column / Config::patch_n, threadIdx.x % 32) * Config::patch_n +
                  column % Config::patch_n;
    const u32 owner = Cluster::blocks > 1 ? n / part_n : 0;
    tile.template put<1>(owner * Config::warps_k + warp_k, m, n - owner * part_n, {{sum}});
  });
  Cluster::sync();
  tile.template finish<Config::threads, Config::epilogue_width, 2>(
      problem, Cluster::blocks > 1 ? work.batch : work.matrix, work.m,
      work.n + static_cast<Index>(Cluster::rank()) * part_n, epilogue...);
  // No block may end while another still reads its sums.
  if constexpr (Cluster::blocks > 1) Cluster::sync();
}

/// The index of `rows` is that of a row-major batch of m x k.
template <class Config, class Index, class Rows, class Weights, class... Epilogue>
KILN_DEVICE void contract_streamed(const ProblemShape<Index>& problem, const Rows& rows,
                                   const Weights& weights, bool may_read_weights_early,
                                   const Epilogue&... epilogue) {
  using Stage = RowStage<Config>;
  each_block(problem.work_tiles, [&](Index number) KILN_INLINE {
    // A cluster's blocks are adjacent in the grid, and a split's work tiles are.
    constexpr int blocks = Config::Cluster::blocks;
    number = number % blocks * (problem.work_tiles / blocks) + number / blocks;
    const WorkTile<Index> work =
        problem.template work_tile<Config::tile_m, Config::tile_n, Config::tile_k>(number);
    const u32 warp_k = Config::warp_k();
    auto* stages = dynamic_shared<typename Config::Element>();
    const auto stage = [&](Index k_tile)
                           KILN_INLINE { return Stage{stages + k_tile % 2 * Stage::size}; };
    const auto fill = [&](Index k_tile) KILN_INLINE {
      stage(k_tile).fill(problem, rows, work, (work.first_k_tile + k_tile) * Config::tile_k);
    };
    PatchStream<Config, Index, Weights> patches(
        weights, reinterpret_cast<u8*>(stages + 2 * Stage::size), problem, work, warp_k);
    if (!may_read_weights_early) wait_for_earlier_kernels();
    patches.start([&]() KILN_INLINE {
      wait_for_earlier_kernels();
      fill(0);
    });

    // The warps of a scheduler copy rows at different steps, so that some are always multiplying.
    // The copies join that step's group, which must be awaited by the end of the k tile.
    const auto filling_step =
        static_cast<int>(threadIdx.x / 128 % (Config::steps - Config::ahead + 1));
    typename Config::Stream stream;
    KILN_KEEP_ROLLED
    for (Index k_tile = 0; k_tile < work.k_tiles; ++k_tile) {
      patches.wait();
      Stage::Rows::publish();
      __syncthreads();
      const auto* step_rows = stage(k_tile).data + warp_k * Stage::Rows::size;
      KILN_KEEP_ROLLED
      for (int step = 0; step < Config::steps && patches.warp_has_more(); ++step) {
        if (step == filling_step && k_tile + 1 < work.k_tiles) fill(k_tile + 1);
        const bool exists = !Config::ragged || patches.lane_has_more();
        const auto own = patches.next();
        const auto weight = [&](int column, int k) KILN_INLINE {
          return weights.element(own.values[column / Config::patch_n],
                                 column % Config::patch_n * Config::patch_k + k);
        };
        stream.multiply(weight, step_rows, exists);
        step_rows += Config::warps_k * Stage::Rows::size;
      }
    }

    finish_streamed<Config>(stream, problem, work, warp_k, epilogue...);
  });
}

}  // namespace kiln
