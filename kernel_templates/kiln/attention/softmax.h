// From a tile of products to a tile of weights, in the registers of a warp tile: the score
// function, the band, and a softmax that takes a row's keys a tile at a time.
#pragma once

#include <kiln/attention/problem.h>
#include <kiln/functors/activation.h>
#include <kiln/pack.h>

namespace kiln {

template <class T>
KILN_DEVICE T minus_infinity() {
  return bit_cast<f32>(0xff800000U);
}

/// Combines the values of the lanes that share a row of the tile, and gives all of them the result.
template <class Tile, class T, class Combine>
KILN_DEVICE T across_row(T value, const Combine& combine) {
  KILN_UNROLL
  for (int bit = 1; bit <= Tile::row_lanes; bit *= 2) {
    if ((Tile::row_lanes & bit) != 0)
      value = combine(value, shuffle(value, threadIdx.x % wave_size ^ bit));
  }
  return value;
}

/// Replaces each product by its score. The tile's corner is at row `m` of the work tile, and at
/// `first_key`. With `OnEdge`, a key outside the band gets -inf. Each `staged(row, column)` is a
/// further argument of the score function.
template <bool OnEdge, bool Starts, class Tile, class Index, class Scoring, class... Element>
KILN_DEVICE void score_tile(Tile& tile, const AttentionShape<Index>& shape, const Scoring& scoring,
                            const AttentionWork& work, u32 m, i32 first_key,
                            const Element&... staged) {
  using T = typename Tile::Accumulator;
  first_key += static_cast<i32>(Tile::first_n());
  KILN_UNROLL
  for (int row = 0; row < Tile::rows; ++row) {
    const RowPlace place = shape.place_of(work, static_cast<i32>(m + Tile::m_of(row)));
    const i32 begin = work.band.begin_for(place.query) - first_key;
    const i32 end = work.band.end_for(place.query) - first_key;
    KILN_UNROLL
    for (int column = 0; column < Tile::columns; ++column) {
      const int n = Tile::n_of(column);
      // The score function may read memory at the key.
      const i32 key = OnEdge ? greatest(least(first_key + n, shape.keys - 1), 0) : first_key + n;
      T& value = tile.at(row, column);
      value =
          scoring.score(value, place.batch, place.head, place.query, key, staged(row, column)...);
      if (OnEdge && ((Starts && n < begin) || n >= end)) value = minus_infinity<T>();
    }
  }
}

/// The same, on the edge unless each of the tile's rows `sees_all` of its keys.
template <bool Starts, class Tile, class... Rest>
KILN_DEVICE void score_in_band(bool sees_all, Tile& tile, const Rest&... rest) {
  if (sees_all) {
    score_tile<false, false>(tile, rest...);
  } else {
    score_tile<true, Starts>(tile, rest...);
  }
}

/// What a softmax keeps of the scores that a row has seen: the largest, and the sum of their
/// weights under it. With `Base2` a weight is a power of two, and the peak is in those units.
template <class T, bool Base2>
struct alignas(2 * sizeof(T)) RowTotal {
  T peak = minus_infinity<T>();
  T total = 0;

  KILN_DEVICE static T weight_of(T difference) {
    if constexpr (Base2) return native::approximate_exp2(difference);
    return op::softmax_weight(difference);
  }

  /// What scores are measured from. While all are -inf, the peak would make their weights NaN.
  KILN_DEVICE T base() const { return peak == minus_infinity<T>() ? 0 : peak; }

  /// Gives the factor by which the weights so far have shrunk.
  KILN_DEVICE T raise_peak(T score) {
    const T old = peak;
    peak = math::fmax(peak, score);
    const T factor = weight_of(old - base());
    total *= factor;
    return factor;
  }
};

/// A thread's rows of a warp tile.
template <class Tile, bool Scaled>
class OnlineSoftmax {
 public:
  using T = typename Tile::Accumulator;
  using Total = RowTotal<T, Scaled>;
  using Factors = Pack<T, Tile::rows>;

  /// Replaces scores by weights, which are not yet divided by their total. Whatever was summed
  /// under the earlier weights must be multiplied by the factors.
  KILN_DEVICE Factors absorb(Tile& tile, f32 scale) {
    const auto larger = [](T a, T b) KILN_INLINE { return math::fmax(a, b); };
    const auto plus = [](T a, T b) KILN_INLINE { return a + b; };
    const T unit = scale * 1.44269504F;
    Factors factors;
    KILN_UNROLL
    for (int row = 0; row < Tile::rows; ++row) {
      const T top = across_row<Tile>(fold(tile, row, larger), larger);
      factors.values[row] = rows_[row].raise_peak(Scaled ? top * unit : top);
    }
    KILN_UNROLL
    for (int row = 0; row < Tile::rows; ++row) {
      const T base = rows_[row].base();
      KILN_UNROLL
      for (int column = 0; column < Tile::columns; ++column) {
        T& value = tile.at(row, column);
        value = Total::weight_of(Scaled ? math::fma(value, unit, -base) : value - base);
      }
      rows_[row].total += fold(tile, row, plus);
    }
    return factors;
  }

  /// Until now, each lane has added up only its own weights.
  KILN_DEVICE Total finish(int row) const {
    const auto plus = [](T a, T b) KILN_INLINE { return a + b; };
    return {rows_[row].peak, across_row<Tile>(rows_[row].total, plus)};
  }

 private:
  /// In two chains, so that an instruction need not wait for the one before.
  template <class Combine>
  KILN_DEVICE static T fold(Tile& tile, int row, const Combine& combine) {
    constexpr int count = Tile::columns > 1 ? 2 : 1;
    auto chains = make_pack<count>([&](int column) { return tile.at(row, column); });
    KILN_UNROLL
    for (int column = count; column < Tile::columns; ++column)
      chains.values[column % count] = combine(chains.values[column % count], tile.at(row, column));
    return count > 1 ? combine(chains.values[0], chains.values[count - 1]) : chains.values[0];
  }

  Total rows_[Tile::rows];
};

template <class Tile, class Factors>
KILN_DEVICE void scale_rows(Tile& tile, const Factors& factors) {
  KILN_UNROLL
  for (int at = 0; at < Tile::rows * Tile::columns; ++at)
    tile.at(at / Tile::columns, at % Tile::columns) *= factors.values[at / Tile::columns];
}

/// Converts a thread's accumulators, and stores each pack of them at `address_of(m, n)`.
template <class T, class Tile, class AddressOf>
KILN_DEVICE void store_tile(Tile& tile, const AddressOf& address_of) {
  KILN_UNROLL
  for (int at = 0; at < Tile::rows * Tile::columns; at += Tile::adjacent) {
    const int row = at / Tile::columns;
    const int column = at % Tile::columns;
    store_aligned(
        address_of(Tile::m_of(row), Tile::first_n() + Tile::n_of(column)),
        make_pack<Tile::adjacent>([&](int i) { return convert<T>(tile.at(row, column + i)); }));
  }
}

}  // namespace kiln
