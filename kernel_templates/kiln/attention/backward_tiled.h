// A side of attention's gradient for every target and dtype, on the contract family's warp tiles;
// see backward.h. A block takes one work tile, and its weights pass through shared memory.
//
// Warp tiles lie along the resident lines. Where one has too few registers for its sums, several
// each take a part of their columns, and all find the same weights.
#pragma once

#include <kiln/attention/backward_keys.h>
#include <kiln/attention/backward_queries.h>
#include <kiln/attention/row_copy.h>
#include <kiln/contract/warp_tile.h>

namespace kiln {

/// The six are RowTiles. The last two are the streamed tiles that the weights multiply: the same
/// memory, which must be filled anew if they are transposed. No more than `Unrolled` terms of a
/// product are written out.
template <template <class, class, int, int> class WarpTileOf, class FirstResident,
          class SecondResident, class FirstStreamed, class SecondStreamed, class FirstSummedTile,
          class SecondSummedTile, int WarpsM, int Parts, int Stages, int Unrolled>
struct TiledBackwardConfig {
  using T = typename FirstResident::Element;
  using FirstSummed = FirstSummedTile;
  using SecondSummed = SecondSummedTile;
  static constexpr int resident = FirstResident::mn;
  static constexpr int streamed = FirstStreamed::mn;
  static constexpr int warp_lines = resident / WarpsM;
  static constexpr int stages = Stages;
  static constexpr bool from_end = false;
  using Weights = SharedTile<T, resident, streamed, false>;
  using Scores = WarpTileOf<FirstResident, FirstStreamed, warp_lines, streamed>;
  using FirstSums = WarpTileOf<Weights, FirstSummed, warp_lines, FirstSummed::columns / Parts>;
  using SecondSums = WarpTileOf<Weights, SecondSummed, warp_lines, SecondSummed::columns / Parts>;
  static constexpr int threads = Scores::threads * WarpsM * Parts;
  static_assert(Stages == 1 || !FirstSummed::transposed);

  struct Tiles {
    T first_resident[FirstResident::size];
    T second_resident[SecondResident::size];
    T first_streamed[Stages][FirstStreamed::size];
    T second_streamed[Stages][SecondStreamed::size];
    T weights[2][Weights::size];
  };

  KILN_DEVICE static Tiles& tiles() { return *dynamic_shared<Tiles>(); }
  KILN_DEVICE static u32 first_m() { return threadIdx.x / Scores::threads % WarpsM * warp_lines; }
  KILN_DEVICE static u32 part() { return threadIdx.x / (Scores::threads * WarpsM) % Parts; }
  /// Not every platform has a vote.
  KILN_DEVICE static bool in_any_lane(bool /*holds*/) { return true; }

  template <class Tile, class Input>
  KILN_DEVICE static void load(T* to, const Input& from, const Lines& lines, i32 size) {
    Tile::template fill<threads>(to, lines.count(), size, [&](i32 line, i32 column) KILN_INLINE {
      return from.at(lines.place_of(line), column);
    });
  }

  template <class Shape, class Input>
  KILN_DEVICE static void load_resident(const Shape& shape, const Input& first, const Input& second,
                                        const Lines& lines) {
    load<FirstResident>(tiles().first_resident, first, lines, shape.key_size);
    load<SecondResident>(tiles().second_resident, second, lines, shape.value_size);
  }

  template <class Shape, class Input>
  KILN_DEVICE static void load_streamed(const Shape& shape, const Input& first, const Input& second,
                                        const Lines& lines, i32 stage) {
    load<FirstStreamed>(tiles().first_streamed[stage], first, lines, shape.key_size);
    load<SecondStreamed>(tiles().second_streamed[stage], second, lines, shape.value_size);
  }

  KILN_DEVICE static void await_loads() {
    native::async_copy_commit_group();
    native::async_copy_wait_group<0>();
    __syncthreads();
  }

  template <int Terms, class WarpTile>
  KILN_DEVICE static void multiply(WarpTile& tile, const T* a, const T* b, u32 n) {
    constexpr int step = least(Terms, Unrolled);
    KILN_KEEP_ROLLED
    for (u32 k = 0; k < Terms; k += step) tile.template multiply<step>(a, b, first_m(), n, k);
  }

  /// The products of q and k, and dP. Their warp tiles differ only in what they read.
  KILN_DEVICE static void find_products(Scores& scores, Scores& gradients, i32 stage) {
    WarpTileOf<SecondResident, SecondStreamed, warp_lines, streamed> second;
    multiply<FirstResident::columns>(scores, tiles().first_resident, tiles().first_streamed[stage],
                                     0);
    multiply<SecondResident::columns>(second, tiles().second_resident,
                                      tiles().second_streamed[stage], 0);
    KILN_UNROLL
    for (int at = 0; at < Scores::rows * Scores::columns; ++at) {
      gradients.at(at / Scores::columns, at % Scores::columns) =
          second.at(at / Scores::columns, at % Scores::columns);
    }
  }

  /// Where this warp tile's part of the columns starts.
  template <class Sums>
  KILN_DEVICE static u32 first_column() {
    return part() * (Sums::rows * Sums::columns * Sums::threads / warp_lines);
  }

  template <class Sums, class Output>
  KILN_DEVICE static void store(Sums& sums, const Output& output, const Lines& lines, i32 size) {
    output.store(sums, first_m(), static_cast<i32>(first_column<Sums>()), lines, size);
  }
};

template <class Side, class Config, class Problem, class Input>
class TiledBackward {
 public:
  KILN_DEVICE TiledBackward(const Problem& problem, const typename Side::Work& work,
                            const Input& first_streamed, const Input& second_streamed)
      : problem_(problem), work_(work), first_(first_streamed), second_(second_streamed) {}

  KILN_DEVICE void accumulate(Side& side) const {
    constexpr int stages = Config::stages;
    const i32 steps = Side::steps(work_);
    if (stages > 1) load(0);
    KILN_KEEP_ROLLED
    for (i32 step = 0; step < steps; ++step) {
      if (stages == 1) {
        __syncthreads();
        load(step);
      }
      // With two stages, the barrier also frees the one that was used last.
      Config::await_loads();
      if (stages > 1 && step + 1 < steps) load(step + 1);
      find_weights(side, step);
      __syncthreads();
      if constexpr (Config::FirstSummed::transposed) load_transposed(step);
      add(side.first_sums, 0, tiles().first_streamed[step % stages]);
      add(side.second_sums, 1,
          Side::holds_keys ? tiles().second_streamed[step % stages]
                           : tiles().first_streamed[step % stages]);
    }
  }

 private:
  using T = typename Config::T;
  using Scores = typename Config::Scores;
  using Statistics = typename Problem::Statistics;

  KILN_DEVICE static auto& tiles() { return Config::tiles(); }
  /// They follow the tiles.
  KILN_DEVICE static Statistics* statistics(i32 step) {
    return reinterpret_cast<Statistics*>(&tiles() + 1) + step % Config::stages * Config::streamed;
  }

  KILN_DEVICE void load(i32 step) const {
    const Lines lines = Side::streamed(problem_, work_, step);
    Config::load_streamed(problem_.shape, first_, second_, lines, step % Config::stages);
    static_assert(Config::streamed <= Config::threads);
    const auto line = static_cast<i32>(threadIdx.x);
    if (Side::holds_keys && line < least(Config::streamed, lines.count()))
      statistics(step)[line] = problem_.statistics_of(lines.place_of(line));
  }

  KILN_DEVICE void load_transposed(i32 step) const {
    const Lines lines = Side::streamed(problem_, work_, step);
    Config::template load<typename Config::FirstSummed>(tiles().first_streamed[0], first_, lines,
                                                        problem_.shape.key_size);
    if constexpr (Side::holds_keys) {
      Config::template load<typename Config::SecondSummed>(tiles().second_streamed[0], second_,
                                                           lines, problem_.shape.value_size);
    }
    __syncthreads();
  }

  KILN_DEVICE static void find_weights(Side& side, i32 step) {
    Scores scores;
    Scores gradients;
    Config::find_products(scores, gradients, step % Config::stages);
    side.weigh(scores, gradients, step, statistics(step));
    const auto pass_on = [](Scores& weights, T* to) KILN_INLINE {
      store_tile<T>(weights, [&](u32 m, u32 n) KILN_INLINE {
        return to + Config::Weights::at(Config::first_m() + m, n);
      });
    };
    if (Config::part() > 0) return;
    pass_on(gradients, tiles().weights[0]);
    pass_on(scores, tiles().weights[1]);
  }

  template <class Sums>
  KILN_DEVICE static void add(Sums& sums, int which, const T* summed) {
    Config::template multiply<Config::streamed>(sums, tiles().weights[which], summed,
                                                Config::template first_column<Sums>());
  }

  const Problem& problem_;
  const typename Side::Work& work_;
  const Input& first_;
  const Input& second_;
};

template <template <class, class> class SideOf, class Config, class Problem, class Input,
          class... Outputs>
KILN_DEVICE void attention_backward_tiled(const Problem& problem, const Input& first_resident,
                                          const Input& second_resident, const Input& first_streamed,
                                          const Input& second_streamed, const Outputs&... outputs) {
  using Side = SideOf<Config, Problem>;
  each_block(problem.shape.work_tiles, [&](typename Problem::Index number) KILN_INLINE {
    const typename Side::Work work = Side::work_tile(problem, number);
    const Config warp;
    Side side(problem, work, warp);
    if (Side::steps(work) > 0) {
      Config::load_resident(problem.shape, first_resident, second_resident,
                            Side::resident(problem, work));
      TiledBackward<Side, Config, Problem, Input>(problem, work, first_streamed, second_streamed)
          .accumulate(side);
    }
    side.finish(outputs...);
  });
}

}  // namespace kiln
