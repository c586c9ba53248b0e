// A side of attention's gradient for sm_90 and 16-bit floats; see backward.h. It is persistent and
// warp-specialised, as persistent.h is.
//
// A producer warp finds the block's work tiles, and brings their tiles to shared memory by TMA. Two
// consumer warpgroups have 64 resident lines each. For a d too large for their registers, they
// share 64 and each take a part of the sums' columns.
//
// The consumers take turns at the tensor cores. In its turn, one adds the last step's weights to
// its sums, and finds the next step's scores and dP. It weighs those during the other's turn.
#pragma once

#include <kiln/attention/backward_keys.h>
#include <kiln/attention/backward_queries.h>
#include <kiln/attention/warpgroup.h>

namespace kiln {

/// The two sizes are multiples of 16. `FromEnd` is as for work_tile(). An object is one consumer.
template <class Element, int Streamed, int KeySize, int ValueSize, int Parts, int Stages,
          int ResidentStages, bool FromEnd>
struct PersistentBackwardConfig {
  using T = Element;
  static constexpr int consumers = 2;
  static constexpr int consumer_warps = consumers * native::warpgroup_threads / wave_size;
  static constexpr int resident = 64 * consumers / Parts;
  static constexpr int streamed = Streamed;
  static constexpr int key_size = KeySize;
  static constexpr int value_size = ValueSize;
  static constexpr int stages = Stages;
  static constexpr int resident_stages = ResidentStages;
  static constexpr bool from_end = FromEnd;

  /// Each part starts at a panel.
  template <int Size>
  static constexpr int line = (Size + 64 * Parts - 1) / (64 * Parts) * 64 * Parts;
  template <int Size>
  using Sums = WarpgroupAccumulators<T, (Parts > 1 ? line<Size> / Parts : Size)>;
  using FirstResident = SharedTile<T, resident, line<KeySize>, false>;
  using SecondResident = SharedTile<T, resident, line<ValueSize>, false>;
  using FirstStreamed = SharedTile<T, Streamed, line<KeySize>, false>;
  using SecondStreamed = SharedTile<T, Streamed, line<ValueSize>, false>;
  /// Either streamed tile, as the weights multiply it.
  using Summed = SharedTile<T, 64, Streamed, true>;
  using Scores = WarpgroupAccumulators<T, Streamed>;
  using FirstSums = Sums<KeySize>;
  using SecondSums = Sums<ValueSize>;

  u32 consumer;
  RowStore<T>* row_stores;

  KILN_DEVICE u32 first_m() const { return Parts > 1 ? 0 : 64 * consumer; }
  KILN_DEVICE u32 part() const { return Parts > 1 ? consumer : 0; }
  KILN_DEVICE static bool in_any_lane(bool holds) { return __any_sync(~0U, holds) != 0; }

  /// Where this consumer's part of the columns starts.
  template <int N>
  KILN_DEVICE i32 first_column(const WarpgroupAccumulators<T, N>& /*sums*/) const {
    return static_cast<i32>(part()) * N;
  }

  template <class Tile, class Output>
  KILN_DEVICE void store(Tile& sums, const Output& output, const Lines& lines, i32 size) const {
    const auto m = static_cast<i32>(first_m());
    const i32 n = first_column(sums);
    if constexpr (is_same<typename Output::T, T>) {
      row_stores[threadIdx.x / wave_size].template store<Output::width>(
          sums.rounded(), lines.count() - m, size - n, [&](i32 line, i32 column) KILN_INLINE {
            return output.out.at(lines.place_of(m + line), n + column);
          });
    } else {
      output.store(sums, m, n, lines, size);
    }
  }
};

template <class Side, class Config>
struct BackwardShared {
  using T = typename Config::T;

  T first_resident[Config::resident_stages][Config::FirstResident::size];
  T second_resident[Config::resident_stages][Config::SecondResident::size];
  T first_streamed[Config::stages][Config::FirstStreamed::size];
  T second_streamed[Config::stages][Config::SecondStreamed::size];
  RowStore<T> row_stores[Config::consumer_warps];
  typename Side::Statistics statistics[Config::stages][Config::streamed];
  /// Each comes with its resident tiles, and is needed for a while after those are released.
  typename Side::Work works[4];
  StageBarriers<Config::resident_stages> resident_stages;
  StageBarriers<Config::stages> streamed_stages;
  static_assert(Config::resident_stages + 2 <= 4);

  KILN_DEVICE static BackwardShared& get() { return *dynamic_shared<BackwardShared>(); }
  KILN_DEVICE typename Side::Work& work(u32 turn) { return works[turn % 4]; }
};

/// One thread starts TMA's loads, whose maps are over (d, head, position, batch). For the key side,
/// all of its warp copies the statistics.
template <class Side, class Config, class Problem>
KILN_DEVICE void produce_backward(const Problem& problem, const native::TensorMap& first_resident,
                                  const native::TensorMap& second_resident,
                                  const native::TensorMap& first_streamed,
                                  const native::TensorMap& second_streamed) {
  auto& shared = BackwardShared<Side, Config>::get();
  const auto lane = static_cast<i32>(threadIdx.x % wave_size);
  u32 turn = 0;
  u32 count = 0;

  const auto load_resident = [&](const typename Side::Work& work) KILN_INLINE {
    auto& stages = shared.resident_stages;
    const Lines lines = Side::resident(problem, work);
    // With no steps, the tiles come from outside the tensors, which costs no reads.
    const i32 position = Side::steps(work) > 0 ? lines.position() : -Config::resident;
    stages.wait_until_empty(turn);
    shared.work(turn) = work;
    stages.template fill<typename Config::FirstResident>(
        turn, shared.first_resident, first_resident, lines.head, position, lines.batch);
    stages.template fill<typename Config::SecondResident>(
        turn++, shared.second_resident, second_resident, lines.head, position, lines.batch);
  };
  const auto load_streamed = [&](const Lines& lines) KILN_INLINE {
    auto& stages = shared.streamed_stages;
    stages.wait_until_empty(count);
    if (lane == 0) {
      stages.template fill<typename Config::FirstStreamed>(
          count, shared.first_streamed, first_streamed, lines.head, lines.position(), lines.batch);
      stages.template fill<typename Config::SecondStreamed>(count, shared.second_streamed,
                                                            second_streamed, lines.head,
                                                            lines.position(), lines.batch);
    }
    if constexpr (Side::holds_keys) {
      using Sum = typename Problem::Sum;
      KILN_KEEP_ROLLED
      for (i32 line = lane; line < least(Config::streamed, lines.count()); line += wave_size) {
        native::async_copy<Problem::statistics_size>(
            reinterpret_cast<Sum*>(&shared.statistics[count % Config::stages][line]),
            problem.statistics.at(lines.place_of(line)), Problem::statistics_size);
      }
      stages.full(count).arrive_after_async_copies();
    }
    ++count;
  };

  each_work_tile_in_turn(problem.shape.work_tiles, [&](typename Problem::Index number) KILN_INLINE {
    const typename Side::Work work = Side::work_tile(problem, number);
    // The resident tiles' stage is the last to come free.
    KILN_KEEP_ROLLED
    for (i32 step = 0; step < greatest(Side::steps(work), 1); ++step) {
      if (step < Side::steps(work)) load_streamed(Side::streamed(problem, work, step));
      if (step == 0 && lane == 0) load_resident(work);
    }
  });
  if constexpr (Side::holds_keys) native::finish_copies_to_shared();
}

template <class Side, class Config, class Problem>
class BackwardConsumer {
 public:
  KILN_DEVICE BackwardConsumer(const Problem& problem, u32 consumer)
      : problem_(problem), warp_{consumer, shared().row_stores}, turns_(consumer) {}

  template <class... Outputs>
  KILN_DEVICE void run(const Outputs&... outputs) {
    each_work_tile_in_turn(problem_.shape.work_tiles, [&](typename Problem::Index) KILN_INLINE {
      shared().resident_stages.wait_until_full(turn_);
      const typename Side::Work& work = shared().work(turn_);
      Side side(problem_, work, warp_);
      const i32 steps = shuffle(Side::steps(work), 0);
      if (steps > 0) {
        accumulate(side, steps);
      } else {
        shared().resident_stages.release(turn_);
      }
      side.finish(outputs...);
      ++turn_;
    });
    turns_.take();
    turns_.pass_for_the_last_time();
  }

 private:
  using T = typename Config::T;
  using Scores = typename Config::Scores;
  using Weights = RegisterOperand<Config::streamed>;

  KILN_DEVICE static auto& shared() { return BackwardShared<Side, Config>::get(); }

  KILN_DEVICE void accumulate(Side& side, i32 steps) {
    Scores scores;
    Scores gradients;
    Weights first;
    Weights second;
    shared().streamed_stages.wait_until_full(count_);
    turns_.take();
    start_scores(scores);
    finish_products(scores, gradients);
    KILN_KEEP_ROLLED
    for (i32 step = 0;; ++step) {
      if (step + 1 == steps) shared().resident_stages.release(turn_);
      side.weigh(scores, gradients, step, shared().statistics[count_ % Config::stages]);
      first = gradients.rounded();
      second = scores.rounded();
      fence(side, first, second);
      if (step + 1 == steps) break;

      shared().streamed_stages.wait_until_full(count_ + 1);
      turns_.take();
      start_sums(side, first, second);
      start_scores(scores);
      // dP takes the weights' registers. Meanwhile the scores keep the tensor cores busy.
      finish_sums<1>(side, first, second);
      finish_products(scores, gradients);
    }
    turns_.take();
    start_sums(side, first, second);
    turns_.pass();
    finish_sums<0>(side, first, second);
  }

  KILN_DEVICE void start_scores(Scores& scores) const {
    scores.template start_product<typename Config::FirstResident, typename Config::FirstStreamed,
                                  Config::key_size>(
        shared().first_resident[turn_ % Config::resident_stages], warp_.first_m(),
        shared().first_streamed[count_ % Config::stages]);
  }

  /// The last product of a turn is dP.
  KILN_DEVICE void finish_products(Scores& scores, Scores& gradients) const {
    gradients.template start_product<typename Config::SecondResident,
                                     typename Config::SecondStreamed, Config::value_size>(
        shared().second_resident[turn_ % Config::resident_stages], warp_.first_m(),
        shared().second_streamed[count_ % Config::stages]);
    turns_.pass();
    native::wgmma_wait_group<0>();
    scores.fence();
    gradients.fence();
  }

  /// It moves on to the next stage.
  KILN_DEVICE void start_sums(Side& side, const Weights& first, const Weights& second) {
    const u32 stage = count_++ % Config::stages;
    add(side.first_sums, first, shared().first_streamed[stage]);
    add(side.second_sums, second,
        Side::holds_keys ? shared().second_streamed[stage] : shared().first_streamed[stage]);
  }

  template <class Sums>
  KILN_DEVICE void add(Sums& sums, const Weights& weights, const T* tile) const {
    sums.template start_product<typename Config::Summed>(
        weights, tile + warp_.first_column(sums) * Config::streamed, true);
  }

  template <int Pending>
  KILN_DEVICE void finish_sums(Side& side, Weights& first, Weights& second) const {
    native::wgmma_wait_group<Pending>();
    fence(side, first, second);
    shared().streamed_stages.release(count_ - 1);
  }

  KILN_DEVICE static void fence(Side& side, Weights& first, Weights& second) {
    side.first_sums.fence();
    side.second_sums.fence();
    first.fence();
    second.fence();
  }

  const Problem& problem_;
  Config warp_;
  Turns<Config::consumers> turns_;
  /// How many resident tiles have passed, and how many streamed ones.
  u32 turn_ = 0;
  u32 count_ = 0;
};

/// The producer's threads come after the consumers', and give them most of their registers.
template <template <class, class> class SideOf, class Config, class Problem, class... Outputs>
KILN_DEVICE void attention_backward_persistent(const Problem& problem,
                                               const native::TensorMap& first_resident,
                                               const native::TensorMap& second_resident,
                                               const native::TensorMap& first_streamed,
                                               const native::TensorMap& second_streamed,
                                               const Outputs&... outputs) {
  using Side = SideOf<Config, Problem>;
  constexpr u32 producer = Config::consumers * native::warpgroup_threads;
  constexpr u32 copiers = Side::holds_keys ? wave_size : 0;
  if (threadIdx.x == producer) {
    auto& shared = BackwardShared<Side, Config>::get();
    shared.resident_stages.init(Config::consumer_warps, 2);
    shared.streamed_stages.init(Config::consumer_warps, 2 + copiers);
    native::fence_async_proxy();
  }
  __syncthreads();
  wait_for_earlier_kernels();
  const u32 warpgroup = warpgroup_index();
  if (warpgroup == Config::consumers) {
    native::decrease_registers<24>();
    if (threadIdx.x < producer + greatest(copiers, 1U)) {
      produce_backward<Side, Config>(problem, first_resident, second_resident, first_streamed,
                                     second_streamed);
    }
  } else {
    native::increase_registers<240>();
    BackwardConsumer<Side, Config, Problem>(problem, warpgroup).run(outputs...);
  }
}

}  // namespace kiln
