// Attention for every target and dtype, on the contract family's warp tiles. A block takes one work
// tile, and keeps its rows of q in shared memory. Tiles of k and of v pass through there in turn.
//
// For each key tile, a warp tile multiplies q by k, turns the products into weights in its
// registers, passes those through shared memory, and adds weights x v to its sums. Warp tiles lie
// along the rows, and where rows are few along the keys too. Those slices each have a softmax of
// their own, and are merged at the end.
#pragma once

#include <kiln/attention/results.h>
#include <kiln/attention/row_copy.h>
#include <kiln/contract/warp_tile.h>
#include <kiln/platform/dependent_launch.h>

namespace kiln {

/// The three are RowTiles. `Stages` tiles of k and as many of v are in shared memory or on their
/// way. No more than `Unrolled` terms of a product are written out.
template <template <class, class, int, int> class WarpTileOf, class TileQ, class TileK, class TileV,
          int WarpsM, int Slices, int Stages, int Unrolled>
struct TiledAttentionConfig {
  using Q = TileQ;
  using K = TileK;
  using V = TileV;
  using T = typename Q::Element;
  static constexpr int rows = Q::mn;
  static constexpr int keys = K::mn;
  static constexpr int warp_rows = rows / WarpsM;
  static constexpr int warp_keys = keys / Slices;
  using Weights = SharedTile<T, rows, keys, false>;
  using Scores = WarpTileOf<Q, K, warp_rows, warp_keys>;
  using Sums = WarpTileOf<Weights, V, warp_rows, V::columns>;
  static constexpr int threads = Scores::threads * WarpsM * Slices;
  static constexpr int slices = Slices;
  static constexpr int stages = Stages;

  KILN_DEVICE static u32 first_m() { return threadIdx.x / Scores::threads % WarpsM * warp_rows; }
  KILN_DEVICE static u32 slice() { return threadIdx.x / (Scores::threads * WarpsM) % Slices; }

  template <int Terms, class WarpTile>
  KILN_DEVICE static void multiply(WarpTile& tile, const T* a, const T* b, u32 n, u32 first_k) {
    constexpr int step = least(Terms, Unrolled);
    KILN_KEEP_ROLLED
    for (u32 k = 0; k < Terms; k += step)
      tile.template multiply<step>(a, b, first_m(), n, first_k + k);
  }
};

template <class Config, class Index, class Scoring>
class TiledAttention {
 public:
  using T = typename Config::T;
  using Input = Heads<const T, Index>;

  KILN_DEVICE TiledAttention(const AttentionShape<Index>& shape, const Scoring& scoring,
                             Index number)
      : shape_(shape),
        scoring_(scoring),
        work_(shape.template work_tile<Config::rows, keys, false>(scoring, number)) {}

  /// Brings to L2 the keys and values that fill the stages first. A decode step writes to them, so
  /// they cannot be loaded before the wait.
  KILN_DEVICE void prefetch(const Input& k, const Input& v) const {
    constexpr i32 line = 128 / sizeof(T);
    const i32 end =
        least(work_.first_key + least(work_.key_tiles, Config::stages) * keys, shape_.keys);
    KILN_KEEP_ROLLED
    for (i32 key = work_.first_key + static_cast<i32>(threadIdx.x); key < end;
         key += Config::threads) {
      for (i32 column = 0; column < shape_.key_size; column += line)
        prefetch_to_l2(k.at(work_.batch, work_.key_head, key, column));
      for (i32 column = 0; column < shape_.value_size; column += line)
        prefetch_to_l2(v.at(work_.batch, work_.key_head, key, column));
    }
  }

  KILN_DEVICE void accumulate(const Input& q, const Input& k, const Input& v) {
    constexpr int stages = Config::stages;
    const auto load_k = [&](i32 tile) KILN_INLINE {
      load<typename Config::K>(shared().k[tile % stages], k, tile, shape_.key_size);
    };
    const auto load_v = [&](i32 tile) KILN_INLINE {
      load<typename Config::V>(shared().v[tile % stages], v, tile, shape_.value_size);
    };
    // The barrier also frees the tile that was used last, which the next load overwrites.
    const auto await_oldest = []() KILN_INLINE {
      native::async_copy_wait_group<2 * stages - 2>();
      __syncthreads();
    };

    Config::Q::template fill<Config::threads>(
        shared().q, rows_left(), shape_.key_size,
        [&](i32 row, i32 column) KILN_INLINE { return q.at(shape_.place_of(work_, row), column); });
    load_k(0);
    KILN_KEEP_ROLLED
    for (i32 tile = 1; tile < stages; ++tile) {
      load_v(tile - 1);
      load_k(tile);
    }
    KILN_KEEP_ROLLED
    for (i32 tile = 0; tile < work_.key_tiles; ++tile) {
      await_oldest();
      load_v(tile + stages - 1);
      find_weights(tile);
      await_oldest();
      load_k(tile + stages);
      Config::template multiply<Config::warp_keys>(sums_, shared().weights,
                                                   shared().v[tile % stages], 0, first_n());
    }
    native::async_copy_wait_group<0>();
  }

  template <class Destination>
  KILN_DEVICE void store(const Destination& destination) {
    constexpr int width = Destination::width;
    constexpr int packs = Config::V::columns / width;
    using Merged = WeightedSums<Sum, width, Scoring::scaled>;
    Finished& finished = *dynamic_shared<Finished>();
    __syncthreads();
    store_tile<Sum>(sums_, [&](u32 m, u32 n) KILN_INLINE {
      return &finished.sums[Config::slice()][Config::first_m() + m][n];
    });
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      const auto total = softmax_.finish(row);
      if (Scores::first_n() == 0)
        finished.totals[Config::slice()][Config::first_m() + Scores::m_of(row)] = total;
    }
    __syncthreads();
    KILN_KEEP_ROLLED
    for (i32 at = static_cast<i32>(threadIdx.x); at < rows_left() * packs; at += Config::threads) {
      const i32 row = at / packs;
      const i32 column = at % packs * width;
      if (column >= shape_.value_size) continue;
      Merged merged{};
      merged.template merge<Config::slices>([&](int slice) KILN_INLINE {
        return Merged{finished.totals[slice][row],
                      load_aligned<width>(&finished.sums[slice][row][column])};
      });
      destination.put(shape_.place_of(work_, row), work_.split, column, merged);
    }
  }

 private:
  using Scores = typename Config::Scores;
  using Softmax = OnlineSoftmax<Scores, Scoring::scaled>;
  using Sum = typename Scores::Accumulator;
  static constexpr int keys = Config::keys;

  /// Shared memory holds first one of these, and then the other.
  struct Operands {
    T k[Config::stages][Config::K::size];
    T v[Config::stages][Config::V::size];
    T q[Config::Q::size];
    T weights[Config::Weights::size];
  };
  struct Finished {
    /// The padding spreads a column over the banks.
    Sum sums[Config::slices][Config::rows][Config::V::columns + 8];
    typename Softmax::Total totals[Config::slices][Config::rows];
  };

  KILN_DEVICE static Operands& shared() { return *dynamic_shared<Operands>(); }
  KILN_DEVICE static u32 first_n() { return Config::slice() * Config::warp_keys; }
  KILN_DEVICE i32 rows_left() const {
    return least(Config::rows, shape_.strip_rows() - work_.first_row);
  }

  /// Each call makes a group of copies, even past the last tile, so that the waits can count them.
  template <class Tile>
  KILN_DEVICE void load(T* to, const Input& from, i32 tile, i32 size) const {
    if (tile < work_.key_tiles) {
      const i32 key = work_.first_key + tile * keys;
      const T* first = from.at(work_.batch, work_.key_head, key);
      Tile::template fill<Config::threads>(
          to, work_.band.end - key, size, [&](i32 line, i32 column) KILN_INLINE {
            return first + (line * from.strides[2] + column * from.strides[3]);
          });
    }
    native::async_copy_commit_group();
  }

  KILN_DEVICE void find_weights(i32 tile) {
    Scores scores;
    Config::template multiply<Config::K::columns>(scores, shared().q,
                                                  shared().k[tile % Config::stages], first_n(), 0);
    const i32 tile_key = work_.first_key + tile * keys;
    const i32 key = tile_key + static_cast<i32>(first_n());
    score_in_band<Scoring::starts>(work_.sees_all(tile_key, keys), scores, shape_, scoring_, work_,
                                   Config::first_m(), key);
    scale_rows(sums_, softmax_.absorb(scores, scoring_.factor));
    store_tile<T>(scores, [&](u32 m, u32 n) KILN_INLINE {
      return shared().weights + Config::Weights::at(Config::first_m() + m, first_n() + n);
    });
  }

  const AttentionShape<Index>& shape_;
  const Scoring& scoring_;
  AttentionWork work_;
  Softmax softmax_;
  typename Config::Sums sums_;
};

/// Only a problem with no band `Prefetches`.
template <class Config, bool Prefetches, class Index, class Scoring, class Input, class Destination>
KILN_DEVICE void attention_tiled(const AttentionShape<Index>& shape, const Scoring& scoring,
                                 const Input& q, const Input& k, const Input& v,
                                 const Destination& destination) {
  each_block(shape.work_tiles, [&](Index number) KILN_INLINE {
    if constexpr (!Prefetches) wait_for_earlier_kernels();
    TiledAttention<Config, Index, Scoring> block(shape, scoring, number);
    if constexpr (Prefetches) {
      block.prefetch(k, v);
      wait_for_earlier_kernels();
    }
    block.accumulate(q, k, v);
    block.store(destination);
  });
}

}  // namespace kiln
