// From a contraction's accumulators, through an elementwise expression, to its outputs.
//
// An MMA atom leaves a thread with a few accumulators from each of many rows. The tiled kernels
// therefore exchange them through shared memory, after which adjacent threads hold adjacent packs
// along n, and the expression's loads and stores are coalesced.
#pragma once

#include <kiln/arguments.h>
#include <kiln/contract/work_tile.h>
#include <kiln/functors/arithmetic.h>
#include <kiln/view.h>

namespace kiln {

/// A pack of finished accumulators, and where it belongs.
template <class Index, class Accumulator, int Width>
struct AccumulatorFragment {
  bool exists;
  /// The index of the views.
  Index flat;
  Pack<Accumulator, Width> accumulators;
};

/// Calls `expression(accumulator, input elements..., output elements...)` for `fragment(first)` and
/// the `Count - 1` after it. As in the map family, the recursion puts all the loads before the
/// stores.
template <int Width, int Count, class Fragments, class Expression, class... Views>
KILN_DEVICE void apply_epilogue(int first, const Fragments& fragment, const Expression& expression,
                                const Views&... views) {
  const auto own = fragment(first);
  [&](auto&&... packs) KILN_INLINE {
    if constexpr (Count > 1)
      apply_epilogue<Width, Count - 1>(first + 1, fragment, expression, views...);
    // Or the compiler moves the last load into the branch, where it waits by itself.
    if constexpr (Count == 1) asm volatile("" ::: "memory");
    if (!own.exists) return;
    KILN_UNROLL
    for (int i = 0; i < Width; ++i) expression(own.accumulators.values[i], packs.values[i]...);
    (close(packs), ...);
  }(views.template open<Width>(own.exists ? own.flat : 0)...);
}

/// An expression of two products' sums, as one of a Pack of them.
template <class Expression>
KILN_DEVICE auto of_both(const Expression& expression) {
  return [expression](const auto& sums, auto&&... rest)
             KILN_INLINE { expression(sums.values[0], sums.values[1], rest...); };
}

/// A block that finishes its own sums. See streamed_cluster.h for the other kind.
struct LoneBlock {
  static constexpr int blocks = 1;

  KILN_DEVICE static u32 rank() { return 0; }
  KILN_DEVICE static void sync() { __syncthreads(); }
  template <class T>
  KILN_DEVICE static T* in_block(u32 /*block*/, T* shared) {
    return shared;
  }
};

/// `M` x `N` accumulators in shared memory. With sliced-K, each of the `Slices` has its own, and
/// they are added in order as they are read. In a `Cluster`, each block puts so many slices for
/// every block in turn, and adds up those that all have put for it.
template <class Accumulator, int M, int N, int Slices, class Cluster = LoneBlock>
struct EpilogueTile {
  static constexpr int size = Cluster::blocks * Slices * M * N;

  Accumulator* data;
  /// How many of the first columns are another tile's to finish.
  u32 skipped = 0;

  template <int Width>
  KILN_DEVICE void put(u32 slice, u32 m, u32 n, const Pack<Accumulator, Width>& pack) const {
    store_aligned<Width>(at(slice, m, n), pack);
  }

  /// `Threads` adjacent threads apply the epilogue to the whole tile, which has this corner of a
  /// result matrix. Each has the loads of up to `InFlight` packs in flight.
  template <int Threads, int Width, int InFlight = 4, class Index, class... Epilogue>
  KILN_DEVICE void finish(const ProblemShape<Index>& problem, Index matrix, Index first_m,
                          Index first_n, const Epilogue&... epilogue) const {
    constexpr int packs = M * N / Width;
    constexpr int count = (packs + Threads - 1) / Threads;
    constexpr int in_flight = count < InFlight ? count : InFlight;
    const auto fragment = [&](int i) KILN_INLINE {
      const u32 pack = threadIdx.x % Threads + i * Threads;
      const u32 tile_m = pack * Width / N % M;
      const u32 tile_n = pack * Width % N;
      const Index m = first_m + static_cast<Index>(tile_m);
      const Index n = first_n + static_cast<Index>(tile_n);
      const bool exists = pack < packs && tile_n >= skipped && m < problem.m && n < problem.n;
      return AccumulatorFragment<Index, Accumulator, Width>{
          exists, exists ? (matrix * problem.m + m) * problem.n + n : 0,
          get<Width>(tile_m, tile_n)};
    };
    KILN_KEEP_ROLLED
    for (int i = 0; i < count; i += in_flight)
      apply_epilogue<Width, in_flight>(i, fragment, epilogue...);
  }

 private:
  static constexpr u32 chunk = 16 / sizeof(Accumulator);

  /// Swizzled for both sides: a warp tile writes to four rows at once, and a thread reads two
  /// chunks.
  KILN_DEVICE Accumulator* at(u32 slice, u32 m, u32 n) const {
    const u32 swizzle = (m % 4 * 2 + n / (8 * chunk) % 2) * chunk % N;
    return data + (slice * M + m) * N + (n ^ swizzle);
  }

  template <int Width>
  KILN_DEVICE Pack<Accumulator, Width> get(u32 m, u32 n) const {
    constexpr int part = Width < chunk ? Width : chunk;
    Pack<Accumulator, Width> total;
    KILN_UNROLL
    for (int first = 0; first < Cluster::blocks * Slices * Width; first += part) {
      const u32 slice = Cluster::rank() * Slices + first / Width % Slices;
      const auto pack = load_aligned<part>(
          Cluster::in_block(first / Width / Slices, at(slice, m, n + first % Width)));
      KILN_UNROLL
      for (int i = 0; i < part; ++i) {
        Accumulator& sum = total.values[first % Width + i];
        if constexpr (Cluster::blocks * Slices == 1) {
          sum = pack.values[i];
        } else {
          sum = first < Width ? pack.values[i] : op::add(sum, pack.values[i]);
        }
      }
    }
    return total;
  }
};

}  // namespace kiln
