// Where a work tile's weighted sums go: to the output, or with split keys to scratch memory, from
// which a second kernel merges them.
#pragma once

#include <kiln/attention/softmax.h>
#include <kiln/convert.h>
#include <kiln/grid.h>
#include <kiln/platform/wave.h>

namespace kiln {

/// `Width` adjacent columns of one row, over some of its keys.
template <class T, int Width, bool Base2>
struct WeightedSums {
  using Total = RowTotal<T, Base2>;

  Total row;
  Pack<T, Width> sums;

  /// Adds `Count` more, which `part(i)` gives. All are read before any is used.
  template <int Count, class Part>
  KILN_DEVICE void merge(const Part& part) {
    const auto parts = make_pack<Count>(part);
    T top = parts.values[0].row.peak;
    KILN_UNROLL
    for (int i = 1; i < Count; ++i) top = math::fmax(top, parts.values[i].row.peak);
    const T factor = row.raise_peak(top);
    sums = make_pack<Width>([&](int at) { return sums.values[at] * factor; });
    KILN_UNROLL
    for (const WeightedSums& each : parts.values) {
      const T weight = Total::weight_of(each.row.peak - row.base());
      row.total = math::fma(each.row.total, weight, row.total);
      sums = make_pack<Width>(
          [&](int at) { return math::fma(each.sums.values[at], weight, sums.values[at]); });
    }
  }
  KILN_DEVICE void merge(const WeightedSums& other) {
    merge<1>([&](int) { return other; });
  }
};

/// The output, which is stored in aligned packs of `Width` columns.
template <class T, class Index, int Width, bool EmptyIsNan>
struct AttentionOutput {
  static constexpr bool is_partial = false;
  static constexpr int width = Width;

  Heads<T, Index> out;

  /// A row with no key has a total of 0. Its sums are 0 times the values, which may be anything.
  template <class Sum>
  KILN_DEVICE static Sum mean_of(Sum sum, Sum inverse_total, bool is_empty) {
    return is_empty && !EmptyIsNan ? 0 : sum * inverse_total;
  }

  template <class Sums>
  KILN_DEVICE void put(const RowPlace& place, i32 /*split*/, i32 column, const Sums& given) const {
    const auto inverse = 1 / given.row.total;
    store_aligned<Width>(
        out.at(place, column), make_pack<Width>([&](int i) {
          return convert<T>(mean_of(given.sums.values[i], inverse, given.row.total == 0));
        }));
  }
};

/// Each split has `padded_size` of the columns of `sums`, and two of `totals`.
template <class T, class Index>
struct PartialSums {
  static constexpr bool is_partial = true;
  static constexpr int width = 2;

  Heads<T, Index> sums;
  Heads<T, Index> totals;
  i32 padded_size;

  template <bool Base2>
  KILN_DEVICE void put(const RowPlace& place, i32 split, i32 column,
                       const WeightedSums<T, width, Base2>& given) const {
    store_aligned<width>(sums.at(place, split * padded_size + column), given.sums);
    if (column == 0)
      store_aligned<2>(totals.at(place, 2 * split), Pack<T, 2>{{given.row.peak, given.row.total}});
  }

  template <bool Base2>
  KILN_DEVICE WeightedSums<T, 1, Base2> get(const RowPlace& place, i32 split, i32 column) const {
    const Pack<T, 2> row = load_aligned<2>(totals.at(place, 2 * split));
    return {{row.values[0], row.values[1]}, {{*sums.at(place, split * padded_size + column)}}};
  }
};

/// `Lanes` threads share each of the output's `elements`, and each reads `AtOnce` splits at a time.
/// The time is nearly all that of waiting for those.
template <int Lanes, int AtOnce, bool Base2, class T, class Index, class Output>
KILN_DEVICE void attention_merge(const AttentionShape<Index>& shape, Index elements,
                                 const PartialSums<T, Index>& partial, const Output& output) {
  using Sums = WeightedSums<T, 1, Base2>;
  const i64 waves = (i64{elements} * Lanes + wave_size - 1) / wave_size;
  each_thread(waves * wave_size, [&](i64 thread) KILN_INLINE {
    const Index number = least(static_cast<Index>(thread / Lanes), elements - 1);
    const auto column = static_cast<i32>(number % shape.value_size);
    const Index row = number / shape.value_size;
    const Index head = row / shape.queries;
    const RowPlace place{static_cast<i32>(head / shape.heads), static_cast<i32>(head % shape.heads),
                         static_cast<i32>(row % shape.queries)};
    Sums merged{};
    KILN_KEEP_ROLLED
    for (i32 first = 0; first < shape.splits; first += Lanes * AtOnce) {
      merged.template merge<AtOnce>([&](int i) KILN_INLINE {
        const i32 split = first + i * Lanes + static_cast<i32>(threadIdx.x % Lanes);
        const Sums part =
            partial.template get<Base2>(place, least(split, shape.splits - 1), column);
        return split < shape.splits ? part : Sums{};
      });
    }
    if constexpr (Lanes > 1) merge_in_wave<Lanes>(merged);
    if (thread == i64{number} * Lanes) output.put(place, 0, column, merged);
  });
}

}  // namespace kiln
