// The scores' gradient dS, which is that of a bias; see backward.h. A block takes one tile of the
// result, and adds up in its registers the sequences and heads that share it.
#pragma once

#include <kiln/attention/backward_tiled.h>

namespace kiln {

template <class Index>
struct StoredScores {
  /// That of q. The next two are the result's.
  i32 whole_batch;
  i32 batch, heads;
  Index tiles;
};

/// Adds the dS of one tile of one head, whose q, g, k and v are in shared memory.
template <class Config, class Problem, class Scores>
KILN_DEVICE void add_score_gradients(const Problem& problem, const AttentionWork& work,
                                     Scores& sums) {
  using T = typename Problem::Sum;
  Scores scores;
  Scores gradients;
  Config::find_products(scores, gradients, 0);
  score_tile<true, Problem::Scoring::starts>(scores, problem.shape, problem.scoring, work,
                                             Config::first_m(), work.first_key);
  KILN_UNROLL
  for (int row = 0; row < Scores::rows; ++row) {
    const auto own = problem.statistics_of(
        problem.shape.place_of(work, static_cast<i32>(Config::first_m() + Scores::m_of(row))));
    KILN_UNROLL
    for (int column = 0; column < Scores::columns; ++column) {
      const T score = scores.at(row, column);
      const T gradient =
          own.weight_of(score, problem.scoring.factor) * (gradients.at(row, column) - own.delta);
      sums.at(row, column) += score == minus_infinity<T>() ? 0 : gradient;
    }
  }
}

template <class Config, class Problem, class Input, class Output, class Index>
KILN_DEVICE void attention_backward_scores(const Problem& problem, const Input& q, const Input& g,
                                           const Input& k, const Input& v, const Output& output,
                                           const StoredScores<Index>& stored) {
  const auto& shape = problem.shape;
  each_block(stored.tiles, [&](Index number) KILN_INLINE {
    const auto take = [&](i32 extent) KILN_INLINE {
      const auto place = static_cast<i32>(number % extent);
      number /= extent;
      return place;
    };
    AttentionWork work{};
    work.first_key = take((shape.keys - 1) / Config::streamed + 1) * Config::streamed;
    work.first_row = take((shape.queries - 1) / Config::resident + 1) * Config::resident;
    const i32 head = take(stored.heads);
    const i32 batch = take(stored.batch);
    const i32 last_row = least(work.first_row + Config::resident, shape.queries) - 1;

    typename Config::Scores sums;
    KILN_KEEP_ROLLED
    for (work.batch = batch; work.batch < stored.whole_batch; work.batch += stored.batch) {
      work.band = shape.band_of(problem.scoring, work.batch);
      if (work.first_key >= work.band.end_for(last_row) ||
          work.first_key + Config::streamed <= work.band.begin_for(work.first_row))
        continue;
      KILN_KEEP_ROLLED
      for (work.head = head; work.head < shape.heads; work.head += stored.heads) {
        __syncthreads();
        Config::load_resident(shape, q, g, {work.batch, work.head, work.first_row, shape.queries});
        Config::load_streamed(
            shape, k, v, {work.batch, work.head / shape.group, work.first_key, work.band.end}, 0);
        Config::await_loads();
        add_score_gradients<Config>(problem, work, sums);
      }
    }
    output.store(sums, Config::first_m(), work.first_key,
                 {batch, head, work.first_row, shape.queries}, shape.keys);
  });
}

}  // namespace kiln
