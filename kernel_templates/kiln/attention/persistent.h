// The persistent, warp-specialised attention of sm_90, for 16-bit floats. The method is that of
// FlashAttention-3 (Shah and others, 2024).
//
// One thread of a producer warpgroup finds the block's work tiles, and brings q, k and v to shared
// memory by TMA. Each consumer warpgroup has 64 rows. In one step it starts two products: q by this
// tile of k, and the weights of the step before by their tile of v. It does the softmax of the
// first while the second runs, and while the next consumer's do.
//
// The steps run on from one work tile into the next, so the pipeline never drains: a work tile's
// results are stored in the first step of the next. The very first step has no weights, and
// multiplies a tile of zeros.
#pragma once

#include <kiln/attention/results.h>
#include <kiln/attention/staged.h>
#include <kiln/attention/warpgroup.h>

namespace kiln {

/// The two sizes are those of the products: multiples of 16. With `HoldsQ`, a consumer moves its
/// rows of q to registers, which frees their stage at once. `FromEnd` is as for work_tile().
template <class Element, int Consumers, int Keys, int KeySize, int ValueSize, int Stages,
          int QueryStages, bool HoldsQ, bool FromEnd, class StagedTensorOrNone>
struct PersistentAttentionConfig {
  using T = Element;
  static constexpr int consumers = Consumers;
  static constexpr int rows = 64 * Consumers;
  static constexpr int keys = Keys;
  static constexpr int key_size = KeySize;
  static constexpr int value_size = ValueSize;
  static constexpr int stages = Stages;
  static constexpr int query_stages = QueryStages;
  static constexpr bool from_end = FromEnd;
  static constexpr bool holds_q = HoldsQ;
  using Staged = StagedTensorOrNone;
  using Q = SharedTile<T, rows, (KeySize + 63) / 64 * 64, false>;
  using K = SharedTile<T, Keys, Q::k, false>;
  using V = SharedTile<T, (ValueSize + 63) / 64 * 64, Keys, true>;
  static constexpr int consumer_warps = Consumers * native::warpgroup_threads / wave_size;

  struct Shared {
    T q[QueryStages][Q::size];
    T k[Stages][K::size];
    T v[Stages][V::size];
    RowStore<T> row_stores[consumer_warps];
    typename Staged::Tile staged[consumer_warps];
    /// Each comes with its q, and is needed until the next but one. One with no key tiles is the
    /// end.
    AttentionWork works[8];
    StageBarriers<QueryStages> q_stages;
    StageBarriers<Stages> k_stages, v_stages;

    KILN_DEVICE AttentionWork& work(u32 turn) { return works[turn % 8]; }
  };
  static_assert(QueryStages + 2 <= 8);

  KILN_DEVICE static Shared& shared() { return *dynamic_shared<Shared>(); }
};

/// The maps of k and v are over (d, key, head, batch), and that of q over (d, head, query, batch).
template <class Config, class Index, class Scoring>
KILN_DEVICE void produce_attention(const AttentionShape<Index>& shape, const Scoring& scoring,
                                   const native::TensorMap& q, const native::TensorMap& k,
                                   const native::TensorMap& v) {
  // A tile from here is all outside the tensor, and comes as zeros.
  constexpr i32 no_keys = -Config::keys;
  auto& shared = Config::shared();
  u32 turn = 0;
  u32 step = 0;
  struct {
    i32 key, head, batch;
  } previous{no_keys, 0, 0};
  const auto load_previous_v = [&]() KILN_INLINE {
    shared.v_stages.wait_until_empty(step);
    shared.v_stages.template fill<typename Config::V>(step, shared.v, v, previous.key,
                                                      previous.head, previous.batch);
  };

  each_work_tile_in_turn(shape.work_tiles, [&](Index number) KILN_INLINE {
    AttentionWork work =
        shape.template work_tile<Config::rows, Config::keys, Config::from_end>(scoring, number);
    if (work.key_tiles == 0) {
      work.band.end = work.inner_end = work.first_key = no_keys;
      work.key_tiles = 1;
    }
    shared.q_stages.wait_until_empty(turn);
    shared.work(turn) = work;
    shared.q_stages.template fill<typename Config::Q>(turn++, shared.q, q, work.head,
                                                      shape.place_of(work, 0).query, work.batch);
    KILN_KEEP_ROLLED
    for (i32 tile = 0; tile < work.key_tiles; ++tile, ++step) {
      const i32 key = work.first_key + tile * Config::keys;
      shared.k_stages.wait_until_empty(step);
      shared.k_stages.template fill<typename Config::K>(step, shared.k, k, key, work.key_head,
                                                        work.batch);
      load_previous_v();
      previous = {key, work.key_head, work.batch};
    }
  });
  load_previous_v();
  shared.q_stages.wait_until_empty(turn);
  shared.work(turn).key_tiles = 0;
  shared.q_stages.full(turn).arrive();
}

template <class Config, class Index, class Scoring, class Destination>
class AttentionConsumer {
 public:
  KILN_DEVICE AttentionConsumer(const AttentionShape<Index>& shape, const Scoring& scoring,
                                const typename Config::Staged& staged,
                                const Destination& destination, u32 consumer)
      : shape_(shape),
        scoring_(scoring),
        staged_(staged),
        destination_(destination),
        first_m_(64 * consumer),
        turns_(consumer) {}

  KILN_DEVICE void run() {
    u32 turn = 0;
    KILN_KEEP_ROLLED
    for (;; ++turn) {
      shared().q_stages.wait_until_full(turn);
      const i32 key_tiles = shuffle(shared().work(turn).key_tiles, 0);
      if (key_tiles == 0) break;
      if constexpr (holds_q) {
        q_.template load<Q>(shared().q[turn % Config::query_stages], first_m_);
        q_.fence();
      }
      KILN_KEEP_ROLLED
      for (i32 tile = 0; tile < key_tiles; ++tile, ++step_) take_step(turn, tile, key_tiles);
    }
    turns_.take();
    start_sums();
    turns_.pass_for_the_last_time();
    finish_sums();
    store(shared().work(turn - 1), totals_of(softmax_));
  }

 private:
  using T = typename Config::T;
  using Q = typename Config::Q;
  using Scores = WarpgroupAccumulators<T, Config::keys>;
  using Sums = WarpgroupAccumulators<T, Config::value_size>;
  using Softmax = OnlineSoftmax<Scores, Scoring::scaled>;
  using Totals = Pack<typename Softmax::Total, Sums::rows>;
  using Staged = typename Config::Staged;
  static constexpr bool holds_q = Config::holds_q;

  KILN_DEVICE static auto& shared() { return Config::shared(); }

  KILN_DEVICE void take_step(u32 turn, i32 tile, i32 key_tiles) {
    const AttentionWork& work = shared().work(turn);
    const i32 key = work.first_key + tile * Config::keys;
    if (tile == 0) stage(work, key);
    Scores scores;
    shared().k_stages.wait_until_full(step_);
    turns_.take();
    start_scores(scores, turn);
    start_sums();
    turns_.pass();
    const bool sees_all = work.sees_all(key, Config::keys);
    const Softmax before = softmax_;
    if (tile == 0) softmax_ = {};

    native::wgmma_wait_group<1>();
    scores.fence();
    shared().k_stages.release(step_);
    if (tile == (holds_q ? 0 : key_tiles - 1)) shared().q_stages.release(turn);
    if constexpr (Staged::exists) {
      score(scores, work, key, sees_all, Staged::template await<Scores>(staged_tile()));
      if (tile + 1 < key_tiles) stage(work, key + Config::keys);
    } else {
      score(scores, work, key, sees_all);
    }
    const auto factors = softmax_.absorb(scores, scoring_.factor);
    scores.fence();

    // ptxas would move one wait for both branches to the top of the softmax.
    accumulates_ = tile > 0;
    if (accumulates_) {
      finish_sums();
      scale_rows(sums_, factors);
    } else {
      const auto totals = totals_of(before);
      finish_sums();
      if (turn > 0) store(shared().work(turn - 1), totals);
    }
    weights_ = scores.rounded();
    sums_.fence();
    weights_.fence();
  }

  KILN_DEVICE static auto& staged_tile() { return shared().staged[threadIdx.x / wave_size]; }

  KILN_DEVICE void stage(const AttentionWork& work, i32 key) const {
    if constexpr (Staged::exists)
      staged_.start(staged_tile(), shape_, work, first_m_ + first_row_of_warp(), key);
  }

  template <class... Element>
  KILN_DEVICE void score(Scores& scores, const AttentionWork& work, i32 key, bool sees_all,
                         const Element&... staged) const {
    constexpr bool starts = Scoring::starts || Config::from_end;
    score_in_band<starts>(sees_all, scores, shape_, scoring_, work, first_m_, key, staged...);
  }

  KILN_DEVICE void start_scores(Scores& scores, u32 turn) const {
    using K = typename Config::K;
    const T* k = shared().k[step_ % Config::stages];
    if constexpr (holds_q) {
      scores.template start_product<K>(q_, k, false);
    } else {
      scores.template start_product<Q, K, Config::key_size>(shared().q[turn % Config::query_stages],
                                                            first_m_, k);
    }
  }

  KILN_DEVICE void start_sums() {
    shared().v_stages.wait_until_full(step_);
    sums_.template start_product<typename Config::V>(weights_, shared().v[step_ % Config::stages],
                                                     accumulates_);
  }

  KILN_DEVICE void finish_sums() {
    native::wgmma_wait_group<0>();
    sums_.fence();
    weights_.fence();
    shared().v_stages.release(step_);
  }

  KILN_DEVICE static Totals totals_of(const Softmax& softmax) {
    return make_pack<Sums::rows>([&](int row) { return softmax.finish(row); });
  }

  KILN_DEVICE void store(const AttentionWork work, const Totals& totals) {
    const i32 rows_left = shape_.strip_rows() - work.first_row;
    if constexpr (Destination::is_partial) {
      KILN_UNROLL
      for (int at = 0; at < Sums::rows * Sums::columns; at += 2) {
        const int row = at / Sums::columns;
        const int column = at % Sums::columns;
        const auto m = static_cast<i32>(first_m_ + Sums::m_of(row));
        const auto n = static_cast<i32>(Sums::first_n()) + Sums::n_of(column);
        if (m >= rows_left || n >= shape_.value_size) continue;
        destination_.put(
            shape_.place_of(work, m), work.split, n,
            WeightedSums<f32, 2, Scoring::scaled>{
                totals.values[row], {{sums_.at(row, column), sums_.at(row, column + 1)}}});
      }
    } else {
      Sums means;
      KILN_UNROLL
      for (int at = 0; at < Sums::rows * Sums::columns; ++at) {
        const int row = at / Sums::columns;
        const f32 total = totals.values[row].total;
        means.at(row, at % Sums::columns) = Destination::mean_of(
            sums_.at(row, at % Sums::columns), native::approximate_reciprocal(total), total == 0);
      }
      shared().row_stores[threadIdx.x / wave_size].template store<Destination::width>(
          means.rounded(), rows_left - static_cast<i32>(first_m_), shape_.value_size,
          [&](i32 m, i32 column) KILN_INLINE {
            return destination_.out.at(shape_.place_of(work, static_cast<i32>(first_m_) + m),
                                       column);
          });
    }
  }

  const AttentionShape<Index>& shape_;
  const Scoring& scoring_;
  const Staged& staged_;
  const Destination& destination_;
  u32 first_m_;
  Turns<Config::consumers> turns_;
  u32 step_ = 0;
  RegisterOperand<Config::key_size> q_;
  /// Of the step before, and whether that was not its work tile's first.
  RegisterOperand<Config::keys> weights_{};
  bool accumulates_ = false;
  Softmax softmax_;
  Sums sums_{};
};

/// The producer's threads come after the consumers', and give them most of their registers.
template <class Config, class Index, class Scoring, class Destination>
KILN_DEVICE void attention_persistent(const AttentionShape<Index>& shape, const Scoring& scoring,
                                      const native::TensorMap& q, const native::TensorMap& k,
                                      const native::TensorMap& v,
                                      const typename Config::Staged& staged,
                                      const Destination& destination) {
  constexpr int consumers = Config::consumers;
  constexpr u32 producer = consumers * native::warpgroup_threads;
  if (threadIdx.x == producer) {
    native::prefetch_map(q);
    native::prefetch_map(k);
    native::prefetch_map(v);
    Config::shared().q_stages.init(Config::consumer_warps);
    Config::shared().k_stages.init(Config::consumer_warps);
    Config::shared().v_stages.init(Config::consumer_warps);
    native::fence_async_proxy();
  }
  __syncthreads();
  wait_for_earlier_kernels();
  const u32 warpgroup = warpgroup_index();
  if (warpgroup == consumers) {
    if constexpr (consumers > 1) native::decrease_registers<consumers == 2 ? 24 : 32>();
    if (threadIdx.x == producer) produce_attention<Config>(shape, scoring, q, k, v);
  } else {
    if constexpr (consumers > 1) native::increase_registers<consumers == 2 ? 240 : 160>();
    AttentionConsumer<Config, Index, Scoring, Destination>(shape, scoring, staged, destination,
                                                           warpgroup)
        .run();
  }
}

}  // namespace kiln
