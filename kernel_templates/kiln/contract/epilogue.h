// From a contraction's sums, through an elementwise expression, to its outputs.
#pragma once

#include <kiln/arguments.h>
#include <kiln/functors/arithmetic.h>
#include <kiln/view.h>

namespace kiln {

template <class Index, class Sum, int Width>
struct Result {
  bool exists;
  /// The index of the views.
  Index flat;
  Pack<Sum, Width> sums;
};

/// Calls `expression(sum, input elements..., output elements...)` for `result(first)` and the
/// `Count - 1` after it. As in the map family, the recursion puts all the loads before the stores.
template <int Width, int Count, class Results, class Expression, class... Views>
KILN_DEVICE void finish_packs(int first, const Results& result, const Expression& expression,
                              const Views&... views) {
  const auto own = result(first);
  [&](auto&&... packs) KILN_INLINE {
    if constexpr (Count > 1)
      finish_packs<Width, Count - 1>(first + 1, result, expression, views...);
    if (!own.exists) return;
    KILN_UNROLL
    for (int i = 0; i < Width; ++i) expression(own.sums.values[i], packs.values[i]...);
    (close(packs), ...);
  }(views.template open<Width>(own.exists ? own.flat : 0)...);
}

/// The part of the product that one block makes at a time.
template <class Index>
struct Job {
  Index batch, row, column;
  /// Its share of the depth, counted in tiles.
  Index first_step, steps;
  /// Which matrix of the results it goes to. Each share of the depth has a batch of its own.
  Index matrix;
};

/// A batch of products of `rows` x `depth` by `columns` x `depth`.
template <class Index>
struct ContractSpace {
  Index batches, rows, columns, depth;
  Index steps_in_share;
  Index jobs;

  /// Jobs go down a band of rows before they go across, so that those in progress have their
  /// factors in common, and find them in L2.
  template <int Rows, int Columns, int Depth>
  KILN_DEVICE Job<Index> job(Index number) const {
    constexpr Index band = 16;
    const Index down = (rows + Rows - 1) / Rows;
    const Index across = (columns + Columns - 1) / Columns;
    const Index matrix = number / (down * across);
    number %= down * across;
    const Index top = number / (band * across) * band;
    const Index height = down - top < band ? down - top : band;
    number -= top * across;
    const Index first_step = matrix / batches * steps_in_share;
    const Index left = (depth + Depth - 1) / Depth - first_step;
    return {matrix % batches,
            (top + number % height) * Rows,
            number / height * Columns,
            first_step,
            left < steps_in_share ? left : steps_in_share,
            matrix};
  }
};

/// Sums in shared memory, on their way from the cores' order to that of the outputs. Teams that
/// share the depth each have one of the `Slices`.
template <class Sum, int Rows, int Columns, int Slices>
struct Stage {
  static constexpr int size = Slices * Rows * Columns;

  Sum* sums;

  template <int Width>
  KILN_DEVICE void put(u32 slice, u32 row, u32 column, const Pack<Sum, Width>& pack) const {
    store_aligned<Width>(at(slice, row, column), pack);
  }

  /// `Threads` adjacent threads finish all the sums, which have this corner of a result matrix.
  template <int Threads, int Width, class Index, class... Epilogue>
  KILN_DEVICE void finish(const ContractSpace<Index>& product, Index matrix, Index top, Index left,
                          const Epilogue&... epilogue) const {
    constexpr int packs = Rows * Columns / Width;
    constexpr int count = (packs + Threads - 1) / Threads;
    constexpr int together = count < 4 ? count : 4;
    const auto result = [&](int i) KILN_INLINE {
      const u32 pack = threadIdx.x % Threads + i * Threads;
      const u32 row = pack * Width / Columns % Rows;
      const u32 column = pack * Width % Columns;
      const Index i_row = top + static_cast<Index>(row);
      const Index i_column = left + static_cast<Index>(column);
      const bool exists = pack < packs && i_row < product.rows && i_column < product.columns;
      return Result<Index, Sum, Width>{
          exists, exists ? (matrix * product.rows + i_row) * product.columns + i_column : 0,
          get<Width>(row, column)};
    };
    KILN_KEEP_ROLLED
    for (int i = 0; i < count; i += together) finish_packs<Width, together>(i, result, epilogue...);
  }

 private:
  static constexpr u32 piece = 16 / sizeof(Sum);

  /// Swizzled for both sides: a core writes to four rows at once, and a thread reads two pieces.
  KILN_DEVICE Sum* at(u32 slice, u32 row, u32 column) const {
    const u32 swizzle = (row % 4 * 2 + column / (8 * piece) % 2) * piece % Columns;
    return sums + (slice * Rows + row) * Columns + (column ^ swizzle);
  }

  template <int Width>
  KILN_DEVICE Pack<Sum, Width> get(u32 row, u32 column) const {
    constexpr int part = Width < piece ? Width : piece;
    Pack<Sum, Width> total;
    KILN_UNROLL
    for (int n = 0; n < Slices * Width; n += part) {
      const auto pack = load_aligned<part>(at(n / Width, row, column + n % Width));
      KILN_UNROLL
      for (int i = 0; i < part; ++i) {
        Sum& sum = total.values[n % Width + i];
        sum = n < Width ? pack.values[i] : op::add(sum, pack.values[i]);
      }
    }
    return total;
  }
};

}  // namespace kiln
