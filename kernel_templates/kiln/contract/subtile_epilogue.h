// The two epilogues of the persistent kernel. In both, a warp works alone, on one subtile of 16
// rows at a time, in a buffer of its own in shared memory. They give the same bits.
//
//   StagedEpilogue   serves any views: the accumulators pass through the buffer, as in epilogue.h
//   TmaEpilogue      computes in the accumulators' own layout, and leaves the stores to TMA, so the
//                    warp can go back to multiplying while they drain
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/wgmma.h>
#include <kiln/platform/tma.h>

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

/// Where a warp's first subtile lies in the results.
template <class Index>
struct Corner {
  Index matrix, m, n;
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

/// An expression of two products' sums, as one of a Pack of them.
template <class Expression>
KILN_DEVICE auto of_both(const Expression& expression) {
  return [expression](const auto& sums, auto&&... rest)
             KILN_INLINE { expression(sums.values[0], sums.values[1], rest...); };
}

/// `PackWidth` is that of the views' packs.
template <int PackWidth>
struct StagedEpilogue {
  /// Asks L2 for the inputs' rows, so that they come while the warp multiplies.
  template <class Cut, class Index, class Expression, class... Views>
  KILN_DEVICE int prepare(const ProblemShape<Index>& problem, const Corner<Index>& corner,
                          const Expression& /*expression*/, const Views&... views) const {
    const u32 lane = threadIdx.x % wave_size;
    KILN_KEEP_ROLLED
    for (int subtile = static_cast<int>(lane / 16); subtile < Cut::count; subtile += 2) {
      const Index m = corner.m + Cut::m_of(subtile) + static_cast<Index>(lane % 16);
      const Index n = corner.n + Cut::n_of(subtile);
      if (m < problem.m && n < problem.n)
        (prefetch(views, (corner.matrix * problem.m + m) * problem.n + n), ...);
    }
    return 0;
  }

  template <class Cut, int BufferBytes, class Index, class Accumulator, class... Epilogue>
  KILN_DEVICE void finish(const ProblemShape<Index>& problem, const Corner<Index>& corner,
                          int subtile, const SubtileFragment<Accumulator, Cut::width>& sums,
                          void* buffer, int /*prepared*/, const Epilogue&... epilogue) {
    const EpilogueTile<Accumulator, 16, Cut::width, 1> tile{
        static_cast<Accumulator*>(buffer), static_cast<u32>(Cut::overlap(subtile))};
    native::sync_warp();
    KILN_UNROLL
    for (int i = 0; i < sums.pair_count; ++i)
      tile.put(0, sums.m_of(i), sums.n_of(i), sums.pairs[i]);
    native::sync_warp();
    tile.template finish<wave_size, PackWidth>(problem, corner.matrix,
                                               corner.m + Cut::m_of(subtile),
                                               corner.n + Cut::n_of(subtile), epilogue...);
  }

  KILN_DEVICE void drain() const {}

 private:
  template <class T, class Layout, class Index>
  KILN_DEVICE static void prefetch(const Input<T, Access::aligned, Layout>& view, Index flat) {
    native::prefetch_to_l2(view.data + view.layout.offset(flat));
  }
  template <class View, class Index>
  KILN_DEVICE static void prefetch(const View& /*view*/, Index /*flat*/) {}
};

/// An input that is the same in every row of the results, such as a bias. Its index is n.
template <class View>
struct PerColumn {
  View view;

  /// The warp holds each subtile's part, two elements to a lane.
  template <class Cut, class Index>
  KILN_DEVICE auto load(const ProblemShape<Index>& problem, const Corner<Index>& corner) const {
    return make_pack<Cut::across>([&](int i) {
      const Index n = corner.n + Cut::n_of(i) + static_cast<Index>(threadIdx.x * 2 % Cut::width);
      return make_pack<2>([&](int j) { return view[least<Index>(n + j, problem.n - 1)]; });
    });
  }

  /// From what was loaded, a function that gives the elements for a pair of accumulators.
  template <class Cut, class Loaded>
  KILN_DEVICE static auto open(const Loaded& loaded, int subtile) {
    const auto own =
        select<Cut::across>(subtile % Cut::across, [&](int i) { return loaded.values[i]; });
    const auto columns = make_pack<Cut::width / 8>(
        [&](int i) { return shuffle(own, static_cast<int>(threadIdx.x % 4) + 4 * i); });
    return [columns](int pair) { return columns.values[pair / 2]; };
  }
};

/// An input that is the same in every column, such as a row's scale. Its index counts the rows of
/// all the matrices.
template <class View>
struct PerRow {
  View view;

  template <class Cut, class Index>
  KILN_DEVICE auto load(const ProblemShape<Index>& problem, const Corner<Index>& corner) const {
    return make_pack<Cut::down>([&](int i) {
      const Index m = corner.m + 64 * i + static_cast<Index>(threadIdx.x % wave_size / 4);
      return make_pack<2>([&](int j) {
        return view[corner.matrix * problem.m + least<Index>(m + 8 * j, problem.m - 1)];
      });
    });
  }

  template <class Cut, class Loaded>
  KILN_DEVICE static auto open(const Loaded& loaded, int subtile) {
    const auto rows =
        select<Cut::down>(subtile / Cut::across, [&](int i) { return loaded.values[i]; });
    return [rows](int pair) { return make_pack<2>([&](int) { return rows.values[pair % 2]; }); };
  }
};

/// For one output of type `T`, whose map's box is a subtile. Each input is PerColumn or PerRow.
template <class T>
struct TmaEpilogue {
  const native::TensorMap& map;
  /// The part of the buffer that is to be written next.
  u32 slot = 0;

  /// Loads the inputs, so that they come while the warp multiplies. The result passes them on.
  template <class Cut, class Index, class Expression, class... Views>
  KILN_DEVICE auto prepare(const ProblemShape<Index>& problem, const Corner<Index>& corner,
                           const Expression& /*expression*/, const Views&... views) const {
    if (native::elect_one()) native::prefetch_map(map);
    return [](auto... loaded) {
      return [=](int subtile, const auto& use)
                 KILN_INLINE { use(Views::template open<Cut>(loaded, subtile)...); };
    }(views.template load<Cut>(problem, corner)...);
  }

  template <class Cut, int BufferBytes, class Index, class Accumulator, class Prepared,
            class Expression, class... Views>
  KILN_DEVICE void finish(const ProblemShape<Index>& /*problem*/, const Corner<Index>& corner,
                          int subtile, const SubtileFragment<Accumulator, Cut::width>& sums,
                          void* buffer, const Prepared& with_inputs, const Expression& expression,
                          const Views&... /*views*/) {
    using Tile = SharedTile<T, 16, Cut::width, false>;
    constexpr int slots = BufferBytes / (Tile::size * sizeof(T));
    Pack<T, 2> results[Cut::width / 4];
    with_inputs(subtile, [&](const auto&... inputs) KILN_INLINE {
      KILN_UNROLL
      for (int at = 0; at < Cut::width / 2; ++at)
        expression(sums.pairs[at / 2].values[at % 2], inputs(at / 2).values[at % 2]...,
                   results[at / 2].values[at % 2]);
    });
    T* tile = static_cast<T*>(buffer) + slot * Tile::size;
    slot = (slot + 1) % slots;
    native::wait_for_tma_stores<slots - 1>();
    native::sync_warp();
    if constexpr (sizeof(T) == 2) {
      const u32 lane = threadIdx.x % wave_size;
      KILN_UNROLL
      for (int i = 0; i < sums.pair_count; i += 4)
        native::stmatrix(tile + Tile::at(lane % 16, lane / 16 * 8 + 4 * i),
                         make_pack<4>([&](int j) { return bit_cast<u32>(results[i + j]); }));
    } else {
      KILN_UNROLL
      for (int i = 0; i < sums.pair_count; ++i)
        store_aligned(tile + Tile::at(sums.m_of(i), sums.n_of(i)), results[i]);
    }
    native::fence_async_proxy();
    native::sync_warp();
    const Pack<i32, 3> at{{static_cast<i32>(corner.n + Cut::n_of(subtile)),
                           static_cast<i32>(corner.m + Cut::m_of(subtile)),
                           static_cast<i32>(corner.matrix)}};
    if (native::elect_one()) native::tma_store(map, at, tile);
  }

  /// The buffer must outlive the stores.
  KILN_DEVICE void drain() const { native::wait_for_tma_stores<0>(); }
};

}  // namespace kiln
