// A product of a few rows, m x k, by weights, n x k, that a prologue computes as they are loaded.
//
// Each weight is computed in the registers of the one lane that multiplies it. A step of a warp is
// 4 patches along k, by 8 along n for each of its strips. A block's warps divide n and k, and the
// epilogue adds up their sums in order. The rows, which every warp needs, pass through two stages
// of shared memory.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/patch.h>
#include <kiln/contract/streamed_atoms.h>
#include <kiln/grid.h>

namespace kiln {

/// A lane has `Strips` patches of `PatchN` x `PatchK`, and the copies of `Ahead` steps in flight. A
/// k tile, of which the rows fill a stage, is `Steps` of each warp: no fewer than `Ahead`.
template <template <class, int, int, int> class Atom, class T, int M, int PatchN, int PatchK,
          int Strips, int WarpsN, int WarpsK, int Ahead, int Steps, int EpilogueWidth>
struct StreamedConfig {
  using Element = T;
  using Stream = Atom<T, M, Strips * PatchN, PatchK>;
  static constexpr int patch_n = PatchN;
  static constexpr int patch_k = PatchK;
  static constexpr int strips = Strips;
  static constexpr int warps_k = WarpsK;
  static constexpr int ahead = Ahead;
  static constexpr int steps = Steps;
  static constexpr int epilogue_width = EpilogueWidth;

  static constexpr int threads = 32 * WarpsN * WarpsK;
  static constexpr int step_k = WarpsK * 4 * PatchK;
  static constexpr int tile_m = M;
  static constexpr int tile_n = WarpsN * Strips * 8 * PatchN;
  static constexpr int tile_k = Steps * step_k;

  /// The shuffle shows the compiler that a warp's lanes branch alike on it.
  KILN_DEVICE static u32 warp_k() {
    return shuffle(threadIdx.x / 32 % WarpsK, static_cast<int>(threadIdx.x % wave_size / 32 * 32));
  }
  /// This lane's patch, counted within the block tile.
  KILN_DEVICE static u32 patch_along_n(int strip) {
    return (threadIdx.x / 32 / WarpsK * Strips + strip) * 8 + threadIdx.x % 32 / 4;
  }
};

/// The rows of a k tile in shared memory. A warp's step is contiguous: for each row, the parts that
/// meet its 4 patches. A part is an odd number of 16-byte chunks, so that no reads conflict.
template <class Config>
struct RowStage {
  using T = typename Config::Element;
  static constexpr int chunk = 16 / sizeof(T);
  static constexpr int width = least(Config::patch_k, chunk);
  static constexpr int part = Config::patch_k + (Config::patch_k > chunk ? chunk : 0);
  static constexpr int size = Config::tile_m * Config::tile_k / Config::patch_k * part;

  T* data;

  KILN_DEVICE T* at(u32 m, u32 patch) const {
    return data + ((patch / 4 * Config::tile_m + m) * 4 + patch % 4) * part;
  }

  /// Starts to copy from this corner. What lies past the end of k is 0. Rows past the end of m are
  /// left as they are, since nothing comes of their products.
  template <class Index, Access How, class Layout>
  KILN_DEVICE void fill(const ProblemShape<Index>& problem, const Input<T, How, Layout>& rows,
                        const WorkTile<Index>& work, Index first_k) const {
    const u32 own_m = threadIdx.x / threads_k;
    const u32 own_k = threadIdx.x % threads_k * width;
    T* const own = at(own_m, own_k / Config::patch_k) + own_k % Config::patch_k;
    const Index row = work.m + static_cast<Index>(own_m);
    KILN_UNROLL
    for (int k = 0; k < Config::tile_k; k += threads_k * width) {
      const Index column = first_k + static_cast<Index>(own_k) + k;
      const bool exists = column < problem.k;
      KILN_UNROLL
      for (int m = 0; m < Config::tile_m; m += threads_m) {
        if ((m + threads_m > Config::tile_m && own_m + m >= Config::tile_m) || row + m >= problem.m)
          continue;
        const Index flat = (work.batch * problem.m + row + m) * problem.k + (exists ? column : 0);
        T* to = own + (at(m, k / Config::patch_k) - data);
        if constexpr (How == Access::aligned && native::has_async_copy<width * sizeof(T)>) {
          native::async_copy<width>(to, rows.data + rows.layout.offset(flat), exists ? width : 0);
        } else {
          const Pack<T, width> loaded = rows.template open<width>(flat);
          store_aligned<width>(to, exists ? loaded : Pack<T, width>{});
        }
      }
    }
  }

 private:
  /// The threads cover whole steps of whole rows, so each one's copies are a constant apart.
  static constexpr int row_packs = Config::tile_k / width;
  static constexpr int threads_k =
      least(row_packs & -row_packs, Config::threads & -Config::threads);
  static constexpr int threads_m = Config::threads / threads_k;
};

/// A lane's patches, step by step. n and k are counted in patches here, and a lane past the end of
/// either reads the last.
///
/// The largest input comes through a ring in shared memory, of which each lane reads only what it
/// copied. Loads into registers could not be as far ahead, since a wait for one is a wait for all.
/// The other inputs, and the largest where it cannot be copied, are one step ahead.
template <class Config, class Index, class Weights>
class PatchStream {
 public:
  using Patches = Pack<typename Weights::Patch, Config::strips>;

  KILN_DEVICE PatchStream(const Weights& weights, u8* ring, const ProblemShape<Index>& problem,
                          const WorkTile<Index>& work, u32 warp_k)
      : weights_(weights), ring_(ring) {
    const Index patches_n = problem.n / Config::patch_n;
    n_ = make_pack<Config::strips>([&](int strip) KILN_INLINE {
      const Index own = work.n / Config::patch_n + static_cast<Index>(Config::patch_along_n(strip));
      return native::computed_once(work.batch * patches_n + least(own, patches_n - 1));
    });
    k_ = work.first_k_tile * Config::steps * step + static_cast<Index>(warp_k) * 4;
    end_ = least(problem.k / Config::patch_k,
                 (work.first_k_tile + work.k_tiles) * Config::steps * step);
    end_ = native::computed_once(end_);
  }

  /// Each step's copies are a group. Those that `start_more` starts are in the first.
  template <class Start>
  KILN_DEVICE void start(const Start& start_more) {
    KILN_UNROLL
    for (int slot = 0; slot < Config::ahead; ++slot) {
      start_copies(slot, k_ + slot * step);
      if (slot == 0) {
        load(k_);
        start_more();
      }
      native::async_copy_commit_group();
    }
    KILN_UNROLL
    for (auto& patch : loaded_.values) patch.await();
  }

  KILN_DEVICE bool warp_has_more() const { return k_ < end_; }
  KILN_DEVICE bool lane_has_more() const { return k_ + lane_k() < end_; }
  /// For the next step's group, and all before it.
  KILN_DEVICE static void wait() { native::async_copy_wait_group<Config::ahead - 1>(); }

  KILN_DEVICE Patches next() {
    wait();
    Patches patches = loaded_;
    if constexpr (Largest::copies) {
      KILN_UNROLL
      for (int strip = 0; strip < Config::strips; ++strip)
        patches.values[strip].first =
            Largest::template open_copy<Config::threads>(at(slot_, strip));
    }
    start_copies(slot_ == 0 ? Config::ahead : slot_ - 1, k_ + Config::ahead * step);
    native::async_copy_commit_group();
    slot_ = slot_ == Config::ahead ? 0 : slot_ + 1;
    k_ += step;
    load(k_);
    return patches;
  }

 private:
  using Largest = typename Weights::Largest;
  static constexpr int step = Config::step_k / Config::patch_k;

  KILN_DEVICE static Index lane_k() { return static_cast<Index>(threadIdx.x % 4); }
  KILN_DEVICE Index own(Index k) const { return least(k + lane_k(), end_ - 1); }
  KILN_DEVICE u8* at(u32 slot, int strip) const {
    return ring_ + (slot * Config::strips + strip) * (Config::threads * Largest::patch_bytes);
  }

  KILN_DEVICE void load(Index k) {
    loaded_ = make_pack<Config::strips>(
        [&](int strip) KILN_INLINE { return weights_.open(n_.values[strip], own(k)); });
  }

  KILN_DEVICE void start_copies([[maybe_unused]] u32 slot, [[maybe_unused]] Index k) const {
    if constexpr (Largest::copies) {
      if (k >= end_) return;
      KILN_UNROLL
      for (int strip = 0; strip < Config::strips; ++strip) {
        weights_.largest.template start_copy<Config::threads>(at(slot, strip), n_.values[strip],
                                                              own(k));
      }
    }
  }

  const Weights& weights_;
  u8* ring_;
  u32 slot_ = 0;
  Pack<Index, Config::strips> n_;
  /// The warp's next patch.
  Index k_, end_;
  Patches loaded_;
};

/// The index of `rows` is that of a row-major batch of m x k.
template <class Config, class Index, class Rows, class Weights, class... Epilogue>
KILN_DEVICE void contract_streamed(const ProblemShape<Index>& problem, const Rows& rows,
                                   const Weights& weights, const Epilogue&... epilogue) {
  using Stage = RowStage<Config>;
  each_block(problem.work_tiles, [&](Index number) KILN_INLINE {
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
    patches.start([&]() KILN_INLINE { fill(0); });

    typename Config::Stream stream;
    KILN_KEEP_ROLLED
    for (Index k_tile = 0; k_tile < work.k_tiles; ++k_tile) {
      patches.wait();
      __syncthreads();
      if (k_tile + 1 < work.k_tiles) fill(k_tile + 1);
      const auto* parts = stage(k_tile).at(0, warp_k * 4 + threadIdx.x % 4);
      KILN_KEEP_ROLLED
      for (int step = 0; step < Config::steps && patches.warp_has_more(); ++step) {
        const bool exists = patches.lane_has_more();
        const auto own = patches.next();
        const auto weight = [&](int column, int k) KILN_INLINE {
          return weights.element(own.values[column / Config::patch_n],
                                 column % Config::patch_n * Config::patch_k + k);
        };
        const auto row = [&](u32 m, int k) KILN_INLINE { return parts + m * 4 * Stage::part + k; };
        stream.multiply(weight, row, exists);
        parts += Stage::size / Config::steps;
      }
    }

    const EpilogueTile<f32, Config::tile_m, Config::tile_n, Config::warps_k> tile{
        dynamic_shared<f32>()};
    __syncthreads();
    stream.each_sum([&](u32 m, int column, f32 sum) KILN_INLINE {
      const u32 patch = Config::patch_along_n(column / Config::patch_n);
      tile.template put<1>(warp_k, m, patch * Config::patch_n + column % Config::patch_n, {{sum}});
    });
    __syncthreads();
    tile.template finish<Config::threads, Config::epilogue_width, 2>(problem, work.matrix, work.m,
                                                                     work.n, epilogue...);
  });
}

}  // namespace kiln
