// What the kernels of attention's gradient share.
//
// With weights P and the result's gradient g, the weights' gradient is dP = g v'. A row's delta is
// the mean of its dP under P, and the scores' gradient is dS = P (dP - delta). Then
//
//   dq = dS k      dk = dS' q      dv = P' g
//
// Two passes find these, and in neither does a block wait for another or add to its results. Both
// keep two tiles resident and stream two others. Each step multiplies those in pairs, which gives
// the scores and dP. It turns them into two tiles of weights, and adds the product of each with a
// streamed tile to a tile of sums. The rest is up to the pass's side:
//
//                                   resident    streamed    gives
//   QuerySide, backward_queries.h   q and g     k and v     dq, and each row's statistics
//   KeySide, backward_keys.h        k and v     q and g     dk and dv
//
// backward_persistent.h runs a side on sm_90, and backward_tiled.h anywhere. A side has:
//
//   Work, work_tile(problem, number), steps(work)
//   resident(problem, work), streamed(problem, work, step)     the Lines to load
//   weigh(scores, gradients, step, statistics)    replaces the scores and dP by the weights for
//                                                 `second_sums` and for `first_sums`
//   finish(outputs...)                            stores the results
#pragma once

#include <kiln/attention/softmax.h>
#include <kiln/convert.h>

namespace kiln {

/// A score's derivative by its product is `gain`, and if it is `Curved` times slope(product).
/// A `Plain` score is the product itself, so it hides no key.
template <bool Plain, bool Curved, class T, class Slope>
struct Derivative {
  static constexpr bool plain = Plain;
  static constexpr bool curved = Curved;

  T gain;
  Slope slope_at;

  KILN_DEVICE T slope(T product) const {
    if constexpr (Curved) return slope_at(product, 0, 0, 0, 0);
    return 1;
  }
};

template <bool Plain, bool Curved, class T, class Slope>
KILN_DEVICE Derivative<Plain, Curved, T, Slope> derivative(T gain, Slope slope) {
  return {gain, slope};
}

KILN_DEVICE f32 inverse_of_total(f32 total) {
  return total == 0 ? 0 : native::approximate_reciprocal(total);
}
KILN_DEVICE f64 inverse_of_total(f64 total) { return total == 0 ? 0 : 1 / total; }

/// What gives a row's weights and dS with no sweep over its keys. The peak and the total stay
/// apart, since a large bias would leave nothing of the total in their log-sum-exp.
template <class T, bool Scaled>
struct alignas(16) RowStatistics {
  T base, inverse_total, delta, unused;

  KILN_DEVICE static RowStatistics of(const RowTotal<T, false>& row, T delta) {
    return {row.base(), inverse_of_total(row.total), delta, 0};
  }
  KILN_DEVICE T weight_of(T score, f32 /*factor*/) const {
    return op::softmax_weight(score - base) * inverse_total;
  }
};

template <class T>
struct alignas(2 * sizeof(T)) RowStatistics<T, true> {
  T log2_total, delta;

  KILN_DEVICE static RowStatistics of(const RowTotal<T, true>& row, T delta) {
    return {row.total == 0 ? 0 : math::fma(math::log(row.total), 1.44269504F, row.peak), delta};
  }
  KILN_DEVICE T weight_of(T score, f32 factor) const {
    return native::approximate_exp2(math::fma(score, factor * 1.44269504F, -log2_total));
  }
};

/// Each row of `statistics` is one aligned RowStatistics.
template <class IndexType, class ScoringType, class DerivativeType, class Stored>
struct BackwardProblem {
  using Index = IndexType;
  using Scoring = ScoringType;
  using Derivative = DerivativeType;
  using Sum = decltype(Derivative::gain);
  using Statistics = RowStatistics<Sum, Scoring::scaled>;
  static constexpr int statistics_size = sizeof(Statistics) / sizeof(Sum);

  AttentionShape<Index> shape;
  Scoring scoring;
  Derivative derivative;
  Heads<Stored, Index> statistics;

  KILN_DEVICE Statistics statistics_of(const RowPlace& row) const {
    return bit_cast<Statistics>(load_aligned<statistics_size>(statistics.at(row)));
  }
};

template <class Index, class Scoring, class Derivative, class Stored>
KILN_DEVICE BackwardProblem<Index, Scoring, Derivative, Stored> backward_problem(
    const AttentionShape<Index>& shape, const Scoring& scoring, const Derivative& derivative,
    const Heads<Stored, Index>& statistics) {
  return {shape, scoring, derivative, statistics};
}

/// What a tile holds of a tensor: the rows of `packed` heads from `first` on, or the keys of one.
/// None exists from `end` on.
struct Lines {
  i32 batch, head, first, end;
  Extent<i32> packed{1, 0, 0};

  KILN_DEVICE i32 count() const { return end - first; }
  /// The first query or key. A key tile may start below 0.
  KILN_DEVICE i32 position() const { return first < 0 ? first : packed.divide(first); }
  KILN_DEVICE RowPlace place_of(i32 line) const {
    const i32 position = packed.divide(first + line);
    return {batch, head + first + line - position * packed.size, position};
  }
};

/// A result, which lies in aligned packs of `Width` columns.
template <class Element, class Index, int Width>
struct GradientOutput {
  using T = Element;
  static constexpr int width = Width;

  Heads<T, Index> out;

  /// Straight from the registers of a warp tile whose corner is at `m` and `n`.
  template <class Tile>
  KILN_DEVICE void store(Tile& tile, u32 m, i32 n, const Lines& lines, i32 size) const {
    constexpr int together = least(Width, Tile::adjacent);
    KILN_UNROLL
    for (int at = 0; at < Tile::rows * Tile::columns; at += together) {
      const int row = at / Tile::columns;
      const int own = at % Tile::columns;
      const auto line = static_cast<i32>(m + Tile::m_of(row));
      const i32 column = n + static_cast<i32>(Tile::first_n()) + Tile::n_of(own);
      if (line >= lines.count() || column >= size) continue;
      store_aligned(out.at(lines.place_of(line), column),
                    make_pack<together>([&](int i) { return convert<T>(tile.at(row, own + i)); }));
    }
  }
};

/// Multiplies a row of the tile by a factor. One that is not `kept` gets zeros, whatever it held.
template <class Tile, class T>
KILN_DEVICE void scale_or_clear_row(Tile& tile, int row, T factor, bool kept) {
  KILN_UNROLL
  for (int column = 0; column < Tile::columns; ++column)
    tile.at(row, column) = kept ? tile.at(row, column) * factor : 0;
}

}  // namespace kiln
