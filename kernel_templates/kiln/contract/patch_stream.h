// A lane's patches of weights, step by step. n and k are counted in patches here, and a lane past
// the end of either reads the last.
//
// The largest input comes through a ring in shared memory, in which each warp reads only what it
// copied. Its loads then hold no registers while they are in flight. The other inputs, and the
// largest where it cannot be copied, go straight to registers, one step ahead.
#pragma once

#include <kiln/contract/patch.h>
#include <kiln/contract/work_tile.h>

namespace kiln {

template <class Config, class Index, class Weights>
class PatchStream {
 public:
  using Patches = Pack<typename Weights::Patch, Config::patches>;

  KILN_DEVICE PatchStream(const Weights& weights, u8* ring, const ProblemShape<Index>& problem,
                          const WorkTile<Index>& work, u32 warp_k)
      : weights_(weights), ring_(ring) {
    const Index patches_n = problem.n / Config::patch_n;
    const auto n_of = [&](int patch, u32 lane) KILN_INLINE {
      const Index n = work.n / Config::patch_n + static_cast<Index>(Config::along_n(patch, lane));
      return work.batch * patches_n + least(n, patches_n - 1);
    };
    n_ = make_pack<Config::patches>(
        [&](int patch) KILN_INLINE { return native::computed_once(n_of(patch, lane())); });
    if constexpr (Largest::copies) {
      const auto& layout = weights.largest.layout;
      starts_ = make_pack<Config::patches * sharing>([&](int i) KILN_INLINE {
        const u32 owner = (i % sharing * 32 + lane()) / sharing;
        return native::computed_once(layout.corner(n_of(i / sharing, owner), 0) +
                                     layout.offset(static_cast<int>(lane() % sharing)));
      });
      to_ = native::computed_once(swizzled(threadIdx.x / 32 * 32 * sharing + lane()));
      from_ = native::computed_once(swizzled(threadIdx.x * sharing));
    }
    k_ = work.first_k_tile * Config::steps * step + static_cast<Index>(warp_k) * 4;
    end_ = native::computed_once(least(problem.k / Config::patch_k,
                                       (work.first_k_tile + work.k_tiles) * Config::steps * step));
  }

  /// Each step's copies are a group. Those that `start_more` starts are in the first.
  template <class Start>
  KILN_DEVICE void start(const Start& start_more) {
    load(k_);
    KILN_UNROLL
    for (int slot = 0; slot < Config::ahead; ++slot) {
      start_copies(slot, k_ + slot * step);
      if (slot == 0) start_more();
      native::async_copy_commit_group();
    }
    KILN_UNROLL
    for (auto& patch : loaded_.values) patch.await();
  }

  KILN_DEVICE bool warp_has_more() const { return k_ < end_; }
  KILN_DEVICE bool lane_has_more() const { return k_ + static_cast<Index>(lane() % 4) < end_; }
  /// For the next step's group, and all before it.
  KILN_DEVICE static void wait() { native::async_copy_wait_group<Config::ahead - 1>(); }

  KILN_DEVICE Patches next() {
    Patches patches = loaded_;
    // Loads return in order, so these go before the copies that they would have to wait for.
    load(k_ + step);
    wait();
    if constexpr (Largest::copies) {
      native::sync_lanes();
      KILN_UNROLL
      for (int i = 0; i < Config::patches * lines; ++i) {
        const u8* line = at(slot_, i / sharing) + (from_ ^ i % sharing * line_bytes);
        patches.values[i / lines].first.lines[i % lines] =
            bit_cast<typename Largest::Line>(load_aligned<line_bytes>(line));
      }
      native::sync_lanes();
    }
    start_copies(slot_, k_ + Config::ahead * step);
    native::async_copy_commit_group();
    slot_ = (slot_ + 1) % Config::ahead;
    k_ += step;
    return patches;
  }

 private:
  using Largest = typename Weights::Largest;
  static constexpr int step = Config::step_k / Config::patch_k;
  static constexpr int lines = Largest::lines;
  static constexpr int line_bytes = Largest::line_bytes;
  /// Two lanes copy a patch of two full lines between them, so that each copy takes whole sectors.
  static constexpr int sharing = Largest::copies && lines == 2 && line_bytes == 16 ? 2 : 1;

  KILN_DEVICE static u32 lane() { return threadIdx.x % 32; }
  KILN_DEVICE Index k_of(Index k, u32 lane) const {
    return least(k + static_cast<Index>(lane % 4), end_ - 1);
  }

  /// A slot has a row for each line of each patch, or for both lines where they are shared.
  KILN_DEVICE u8* at(u32 slot, int row) const {
    return ring_ + (slot * Config::patches * lines + row * sharing) * Config::threads * line_bytes;
  }
  /// From a line's place in its row to bytes, such that reads of every other line do not conflict.
  KILN_DEVICE static u32 swizzled(u32 place) { return (place ^ place / 8 % sharing) * line_bytes; }

  KILN_DEVICE void load(Index k) {
    loaded_ = make_pack<Config::patches>(
        [&](int patch) KILN_INLINE { return weights_.open(n_.values[patch], k_of(k, lane())); });
  }

  KILN_DEVICE void start_copies([[maybe_unused]] u32 slot, [[maybe_unused]] Index k) const {
    if constexpr (Largest::copies) {
      if (k >= end_) return;
      const auto& [data, layout] = weights_.largest;
      const Index along_k = layout.k.offset(k_of(k, lane() / sharing));
      KILN_UNROLL
      for (int i = 0; i < Config::patches * lines; ++i) {
        const Index start =
            sharing > 1 ? starts_.values[i] : starts_.values[i / lines] + layout.offset(i % lines);
        const auto* from = reinterpret_cast<const u8*>(data + (start + along_k));
        u8* to = at(slot, i / sharing) + to_ + i % sharing * 32 * line_bytes;
        if constexpr (native::has_async_copy<line_bytes>) {
          native::async_copy<line_bytes>(to, from, line_bytes);
        } else {
          native::copy_bytes(to, from, line_bytes);
        }
      }
    }
  }

  const Weights& weights_;
  u8* ring_;
  u32 slot_ = 0;
  Pack<Index, Config::patches> n_;
  /// Where this lane's copies start in memory, and where in a row of the ring it writes and reads.
  Pack<Index, Config::patches* sharing> starts_ = {};
  u32 to_ = 0, from_ = 0;
  /// The warp's next patch.
  Index k_, end_;
  Patches loaded_;
};

}  // namespace kiln
