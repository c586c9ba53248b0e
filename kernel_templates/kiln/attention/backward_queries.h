// The first pass of attention's gradient; see backward.h. A work tile is that of the forward pass.
//
// dq needs each row's softmax and its delta, which are known only after the last key. But for any
// c,
//
//   dq = P (dP - c) k - (delta - c) P k
//
// so one sweep with an online softmax finds them all, and no forward pass is needed. The first sums
// hold the first term, and the second P k. Now and then c moves to the delta of the keys so far,
// and the first sums become their dq. So the weights that are rounded to 16 bits are about those of
// dS, and nothing large cancels at the end.
#pragma once

#include <kiln/attention/backward.h>

namespace kiln {

template <class Config, class Problem>
class QuerySide {
 public:
  static constexpr bool holds_keys = false;
  using Work = AttentionWork;
  using Scores = typename Config::Scores;
  using Statistics = typename Problem::Statistics;

  KILN_DEVICE static Work work_tile(const Problem& problem, typename Problem::Index number) {
    return problem.shape.template work_tile<Config::resident, Config::streamed, Config::from_end>(
        problem.scoring, number);
  }
  KILN_DEVICE static i32 steps(const Work& work) { return work.key_tiles; }
  KILN_DEVICE static Lines resident(const Problem& problem, const Work& work) {
    return {work.batch, work.head, work.first_row, problem.shape.strip_rows(),
            problem.shape.packed};
  }
  KILN_DEVICE static Lines streamed(const Problem& /*problem*/, const Work& work, i32 step) {
    return {work.batch, work.key_head, work.first_key + step * Config::streamed, work.band.end};
  }

  KILN_DEVICE QuerySide(const Problem& problem, const Work& work, const Config& warp)
      : problem_(problem), work_(work), warp_(warp) {}

  KILN_DEVICE void weigh(Scores& scores, Scores& gradients, i32 step,
                         const Statistics* /*not yet known*/) {
    Scores slopes;
    each_score([&](int row, int column) KILN_INLINE {
      slopes.at(row, column) = problem_.derivative.slope(scores.at(row, column));
    });
    find_scores(scores, streamed(problem_, work_, step).first);
    const auto tops = make_pack<Scores::rows>([&](int row) { return top_of(scores, row); });
    const bool recentres = Config::in_any_lane(is_stale(tops));
    auto factors = make_pack<Scores::rows>([](int) { return T{1}; });
    if (recentres) factors = raise_peaks(tops);
    each_score([&](int row, int column) KILN_INLINE {
      Row& own = rows_[row];
      T& value = scores.at(row, column);
      const T base = own.softmax.base();
      value = Total::weight_of(scaled ? math::fma(value, unit(), -base) : value - base);
      own.softmax.total += value;
      own.weighted = math::fma(value, gradients.at(row, column), own.weighted);
    });
    if (recentres) recentre(factors);
    each_score([&](int row, int column) KILN_INLINE {
      const Row& own = rows_[row];
      T& gradient = gradients.at(row, column);
      scores.at(row, column) *= slopes.at(row, column);
      gradient =
          scores.at(row, column) * math::fma(gradient, own.inverse, -own.centre * own.inverse);
    });
  }

  template <class Output>
  KILN_DEVICE void finish(const Output& dq) {
    recentre(make_pack<Scores::rows>([](int) { return T{1}; }));
    const Lines lines = resident(problem_, work_);
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      const Row& own = rows_[row];
      scale_or_clear_row(first_sums, row, problem_.derivative.gain, own.divisor != 0);
      const auto line = static_cast<i32>(warp_.first_m() + Scores::m_of(row));
      if (line >= lines.count() || Scores::first_n() > 0 || warp_.part() > 0) continue;
      const auto found = Statistics::of({own.softmax.peak, own.divisor}, own.centre);
      store_aligned(problem_.statistics.at(lines.place_of(line)),
                    bit_cast<Pack<T, Problem::statistics_size>>(found));
    }
    warp_.store(first_sums, dq, lines, problem_.shape.key_size);
  }

  typename Config::FirstSums first_sums{};
  typename Config::FirstSums second_sums{};

 private:
  using T = typename Problem::Sum;
  static constexpr bool scaled = Problem::Scoring::scaled;
  using Total = RowTotal<T, scaled>;
  using PerRow = Pack<T, Scores::rows>;

  struct Row {
    /// These two add up only this lane's weights, and those times dP.
    Total softmax;
    T weighted = 0;
    /// c, and the whole row's total when that last moved. The first sums are divided by it.
    T centre = 0;
    T divisor = 0;
    T inverse = 0;
  };

  template <class Visit>
  KILN_DEVICE static void each_score(const Visit& visit) {
    KILN_UNROLL
    for (int at = 0; at < Scores::rows * Scores::columns; ++at)
      visit(at % Scores::rows, at / Scores::rows);
  }

  KILN_DEVICE T unit() const { return scaled ? problem_.scoring.factor * 1.44269504F : 1; }

  KILN_DEVICE void find_scores(Scores& scores, i32 key) const {
    constexpr bool starts = Problem::Scoring::starts || Config::from_end;
    const u32 m = warp_.first_m();
    score_in_band<starts>(work_.sees_all(key, Config::streamed), scores, problem_.shape,
                          problem_.scoring, work_, m, key);
  }

  /// Of this lane's scores, in the units of a peak.
  KILN_DEVICE T top_of(Scores& scores, int row) const {
    T top = scores.at(row, 0);
    KILN_UNROLL
    for (int column = 1; column < Scores::columns; ++column)
      top = math::fmax(top, scores.at(row, column));
    return top * unit();
  }

  /// Whether a weight would be well above 1, or this lane alone has outweighed the keys that c is
  /// the mean of. Neither happens often in a long row.
  KILN_DEVICE bool is_stale(const PerRow& tops) const {
    bool stale = false;
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      const Row& own = rows_[row];
      stale |= (tops.values[row] > own.softmax.peak + 2) | (own.softmax.total > own.divisor);
    }
    return stale;
  }

  /// Gives the factors by which the weights so far have shrunk.
  KILN_DEVICE PerRow raise_peaks(const PerRow& tops) {
    const auto larger = [](T a, T b) KILN_INLINE { return math::fmax(a, b); };
    return make_pack<Scores::rows>([&](int row) KILN_INLINE {
      const T factor = rows_[row].softmax.raise_peak(across_row<Scores>(tops.values[row], larger));
      rows_[row].weighted *= factor;
      return factor;
    });
  }

  /// Moves c, and applies the factors to the sums.
  KILN_DEVICE void recentre(const PerRow& factors) {
    const auto plus = [](T a, T b) KILN_INLINE { return a + b; };
    KILN_UNROLL
    for (int row = 0; row < Scores::rows; ++row) {
      Row& own = rows_[row];
      const T total = across_row<Scores>(own.softmax.total, plus);
      const T weighted = across_row<Scores>(own.weighted, plus);
      own.inverse = inverse_of_total(total);
      const T centre = total == 0 ? 0 : weighted * own.inverse;
      const T kept = factors.values[row] * own.divisor * own.inverse;
      const T shift = (own.centre - centre) * own.inverse;
      own.centre = centre;
      own.divisor = total;
      KILN_UNROLL
      for (int column = 0; column < Config::FirstSums::columns; ++column) {
        second_sums.at(row, column) *= factors.values[row];
        first_sums.at(row, column) =
            math::fma(second_sums.at(row, column), shift, first_sums.at(row, column) * kept);
      }
    }
  }

  const Problem& problem_;
  const Work& work_;
  const Config& warp_;
  Row rows_[Scores::rows];
};

}  // namespace kiln
