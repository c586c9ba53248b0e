// How the persistent kernel's warps divide their accumulators for the epilogue. A warp works alone,
// on one subtile of 16 rows at a time, in a buffer of its own in shared memory.
//
// Each of the two epilogues has `prepare(rows, buffer, expression, views...)`, which the warp calls
// before it multiplies, and which gives `finish(subtile, sums)`. They give the same bits.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/wgmma.h>
#include <kiln/contract/work_tile.h>
#include <kiln/view.h>

namespace kiln {

/// How a warp's rows of a `Rows` x `N` warpgroup tile are cut into subtiles of 16 x `Width`. Where
/// `Width` does not divide `N`, the last subtile of a row overlaps the one before.
template <int Rows, int N, int Width>
struct Subtiles {
  static constexpr int width = Width;
  static constexpr int down = Rows / 64;
  static constexpr int across = (N + Width - 1) / Width;
  static constexpr int count = down * across;

  KILN_DEVICE static constexpr int m_of(int subtile) { return subtile / across * 64; }
  KILN_DEVICE static constexpr int n_of(int subtile) {
    return least(subtile % across * Width, N - Width);
  }
  /// The columns that it has in common with the one before.
  KILN_DEVICE static constexpr int overlap(int subtile) {
    return subtile % across * Width - n_of(subtile);
  }
};

/// A warp's part of a work tile. It finishes every `Step`th subtile, of those within the results.
template <class Cut, int Step, class Index>
struct WarpRows : Cut {
  KILN_DEVICE WarpRows(const ProblemShape<Index>& problem, Index matrix, Index m, Index n,
                       int start)
      : problem(problem), matrix(matrix), m(m), n(n), first(after(start - Step)) {}

  KILN_DEVICE Index top(int subtile) const { return m + Cut::m_of(subtile); }
  KILN_DEVICE Index left(int subtile) const { return n + Cut::n_of(subtile); }
  KILN_DEVICE bool has(int subtile) const {
    return top(subtile) < problem.m && left(subtile) + Cut::overlap(subtile) < problem.n;
  }
  /// The next to finish, or else `count` or more.
  KILN_DEVICE int after(int subtile) const {
    subtile += Step;
    KILN_KEEP_ROLLED
    while (subtile < Cut::count && !has(subtile)) subtile += Step;
    return subtile;
  }

  /// The index of the views. Beyond the results it is 0.
  KILN_DEVICE Index flat(int subtile, u32 row, u32 column) const {
    const Index at_m = top(subtile) + static_cast<Index>(row);
    const Index at_n = left(subtile) + static_cast<Index>(column);
    return at_m < problem.m && at_n < problem.n ? (matrix * problem.m + at_m) * problem.n + at_n
                                                : 0;
  }

  /// Asks L2 for an input's rows, so that they come while the warp multiplies.
  template <class T, class Layout>
  KILN_DEVICE void prefetch(const Input<T, Access::aligned, Layout>& view) const {
    const u32 lane = threadIdx.x % wave_size;
    KILN_KEEP_ROLLED
    for (int subtile = first; subtile < Cut::count; subtile = after(subtile))
      prefetch_to_l2(view.data +
                     view.layout.offset(flat(subtile, lane / 2, lane % 2 * (Cut::width - 1))));
  }
  template <class View>
  KILN_DEVICE void prefetch(const View& /*view*/) const {}

  const ProblemShape<Index>& problem;
  /// The corner of subtile 0.
  Index matrix, m, n;
  int first;
};

/// `value(which)`, for a `which` that is no constant, where `value` takes only constants.
template <int Count, class Value>
KILN_DEVICE auto select(int which, const Value& value) {
  if constexpr (Count > 1) {
    if (which != Count - 1) return select<Count - 1>(which, value);
    // This keeps the branch. Without it, each register would take a choice for each case.
    asm volatile("");
  }
  return value(Count - 1);
}

}  // namespace kiln
