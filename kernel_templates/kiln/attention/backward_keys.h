// The second pass of attention's gradient; see backward.h. Its scores are transposed: a warp tile's
// m is a key, and its n a row.
//
// A work tile has adjacent keys of one key head. It goes over the rows that can see any of them,
// for all the heads of the group, or over one split of those rows. Splits are added up afterwards.
#pragma once

#include <kiln/attention/backward.h>
#include <kiln/grid.h>
#include <kiln/platform/matrix.h>

namespace kiln {

struct KeyWork {
  i32 batch, key_head, first_key, split;
  KeyBand band;
  i32 first_row, steps;
  /// Every row between these sees all of its keys.
  i32 inner_begin, inner_end;
};

template <class Config, class Problem>
class KeySide {
 public:
  static constexpr bool holds_keys = true;
  using Work = KeyWork;
  using Index = typename Problem::Index;
  using Scores = typename Config::Scores;
  using Statistics = typename Problem::Statistics;

  KILN_DEVICE static Work work_tile(const Problem& problem, Index number) {
    const auto& shape = problem.shape;
    const i32 key_tiles = (shape.keys + Config::resident - 1) / Config::resident;
    const i32 key_heads = shape.heads / shape.group;
    const auto [strip, tile] = shape.in_order(number, key_tiles);
    Work work;
    work.batch = static_cast<i32>(strip / shape.splits / key_heads);
    work.key_head = static_cast<i32>(strip / shape.splits % key_heads);
    work.split = static_cast<i32>(strip % shape.splits);
    // In causal work, the first keys take longest.
    work.first_key = (key_tiles - 1 - static_cast<i32>(tile)) * Config::resident;
    work.band = shape.band_of(problem.scoring, work.batch);
    find_rows(problem, work);
    return work;
  }
  KILN_DEVICE static i32 steps(const Work& work) { return work.steps; }
  KILN_DEVICE static Lines resident(const Problem& /*problem*/, const Work& work) {
    return {work.batch, work.key_head, work.first_key, work.band.end};
  }
  KILN_DEVICE static Lines streamed(const Problem& problem, const Work& work, i32 step) {
    const auto& shape = problem.shape;
    const i32 strips = shape.packed.divide(shape.group);
    return {work.batch, work.key_head * shape.group + step % strips * shape.packed.size,
            work.first_row + step / strips * Config::streamed, shape.strip_rows(), shape.packed};
  }

  KILN_DEVICE KeySide(const Problem& problem, const Work& work, const Config& warp)
      : problem_(problem), work_(work), warp_(warp) {}

  /// `statistics` are those of the streamed rows.
  KILN_DEVICE void weigh(Scores& scores, Scores& gradients, i32 step,
                         const Statistics* statistics) const {
    const Lines rows = streamed(problem_, work_, step);
    find_weights(scores, gradients, rows, statistics);
    if (rows.first < work_.inner_begin || rows.first + Config::streamed > work_.inner_end)
      hide_outside_band(scores, gradients, rows.first);
  }

  /// With splits, the outputs have a head for each split of each key head.
  template <class KeyOutput, class ValueOutput>
  KILN_DEVICE void finish(const KeyOutput& dk, const ValueOutput& dv) {
    const auto& shape = problem_.shape;
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      scale_or_clear_row(first_sums, row, problem_.derivative.gain, is_in_band(key_of(row)));
      scale_or_clear_row(second_sums, row, T{1}, is_in_band(key_of(row)));
    }
    const Lines keys{work_.batch, work_.key_head * shape.splits + work_.split, work_.first_key,
                     shape.keys};
    warp_.store(first_sums, dk, keys, shape.key_size);
    warp_.store(second_sums, dv, keys, shape.value_size);
  }

  typename Config::FirstSums first_sums{};
  typename Config::SecondSums second_sums{};

 private:
  using T = typename Problem::Sum;

  /// The rows that see a key of the band are those from the first of these up to the second.
  KILN_DEVICE static i32 begin_for(const Problem& problem, const KeyBand& band, i32 key) {
    return first_row_of(problem, key - band.highest);
  }
  KILN_DEVICE static i32 end_for(const Problem& problem, const KeyBand& band, i32 key) {
    return first_row_of(problem, key - band.lowest + 1);
  }
  KILN_DEVICE static i32 first_row_of(const Problem& problem, i32 query) {
    return least(greatest(query, 0), problem.shape.queries) * problem.shape.packed.size;
  }

  KILN_DEVICE static void find_rows(const Problem& problem, Work& work) {
    const auto& shape = problem.shape;
    const i32 first = greatest(work.first_key, work.band.start);
    const i32 last = least(work.first_key + Config::resident, work.band.end) - 1;
    const bool is_whole = last - first + 1 == Config::resident;
    work.inner_begin = begin_for(problem, work.band, last);
    work.inner_end = is_whole ? end_for(problem, work.band, first) : 0;
    const i32 begin = begin_for(problem, work.band, first);
    const i32 rows = last < first ? 0 : greatest(end_for(problem, work.band, last) - begin, 0);
    const i32 tiles = (rows + Config::streamed - 1) / Config::streamed;
    const i32 per_split = (tiles + shape.splits - 1) / shape.splits;
    const i32 skipped = least(work.split * per_split, tiles);
    work.first_row = begin + skipped * Config::streamed;
    work.steps = least(per_split, tiles - skipped) * shape.packed.divide(shape.group);
  }

  KILN_DEVICE i32 key_of(int row) const {
    return work_.first_key + static_cast<i32>(warp_.first_m() + Scores::m_of(row));
  }
  KILN_DEVICE bool is_in_band(i32 key) const {
    return key >= work_.band.start && key < work_.band.end;
  }

  /// A score of -inf gets weights of 0, whatever v holds.
  KILN_DEVICE void find_weights(Scores& scores, Scores& gradients, const Lines& rows,
                                const Statistics* statistics) const {
    const auto& shape = problem_.shape;
    const auto keys = make_pack<Scores::rows>([&](int row) { return key_of(row); });
    KILN_UNROLL
    for (int first = 0; first < Scores::columns; first += Scores::adjacent) {
      const i32 n = static_cast<i32>(Scores::first_n()) + Scores::n_of(first);
      const auto adjacent = load_aligned<Scores::adjacent>(statistics + n);
      KILN_UNROLL
      for (int at = 0; at < Scores::adjacent * Scores::rows; ++at) {
        const int row = at % Scores::rows;
        const int i = at / Scores::rows;
        const RowPlace place = rows.place_of(n + i);
        const T product = scores.at(row, first + i);
        // The score function may read memory at the query and at the key.
        const T score = problem_.scoring.score(product, place.batch, place.head,
                                               least(place.query, shape.queries - 1),
                                               least(keys.values[row], shape.keys - 1));
        const T weight = adjacent.values[i].weight_of(score, problem_.scoring.factor);
        T& gradient = gradients.at(row, first + i);
        gradient =
            weight * (gradient - adjacent.values[i].delta) * problem_.derivative.slope(product);
        if (!Problem::Derivative::plain && score == minus_infinity<T>()) gradient = 0;
        scores.at(row, first + i) = weight;
        // Or AMD's compiler starts on all the scores at once, and runs out of registers.
        native::pin(gradient);
      }
      native::scheduling_barrier();
    }
  }

  /// Out there, k, v and the statistics may hold anything.
  KILN_DEVICE void hide_outside_band(Scores& scores, Scores& gradients, i32 first_row) const {
    first_row += static_cast<i32>(Scores::first_n());
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      const i32 key = key_of(row);
      const i32 begin = begin_for(problem_, work_.band, key) - first_row;
      const i32 end = is_in_band(key) ? end_for(problem_, work_.band, key) - first_row : 0;
      KILN_UNROLL
      for (int column = 0; column < Scores::columns; ++column) {
        const int n = Scores::n_of(column);
        if (n < begin || n >= end) scores.at(row, column) = gradients.at(row, column) = 0;
      }
    }
  }

  const Problem& problem_;
  const Work& work_;
  const Config& warp_;
};

/// A thread for each of a result's `elements`, which adds up its splits in their order.
template <class Sum, class T, class Index>
KILN_DEVICE void attention_backward_sum(i64 elements, i32 heads, i32 splits, i32 keys, i32 size,
                                        const Heads<const Sum, Index>& partial,
                                        const Heads<T, Index>& result) {
  each_thread(elements, [&](Index number) KILN_INLINE {
    const auto column = static_cast<i32>(number % size);
    const auto key = static_cast<i32>(number / size % keys);
    const auto head = static_cast<i32>(number / size / keys % heads);
    const auto batch = static_cast<i32>(number / size / keys / heads);
    Sum sum = 0;
    for (i32 split = 0; split < splits; ++split)
      sum += *partial.at(batch, head * splits + split, key, column);
    *result.at(batch, head, key, column) = convert<T>(sum);
  });
}

}  // namespace kiln
