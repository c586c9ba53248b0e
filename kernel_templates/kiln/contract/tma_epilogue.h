// The persistent kernel's epilogue for one output that TMA can store. It computes in the
// accumulators' own layout, and the warp goes back to multiplying while the stores drain.
//
// Each input is one of three kinds. Its `prepare(rows)` starts its loads before the products, and
// gives `open(subtile, tile)`. That gives the elements for each pair of the lane's accumulators.
#pragma once

#include <kiln/arguments.h>
#include <kiln/contract/subtiles.h>
#include <kiln/platform/tma.h>

namespace kiln {

/// The same in every row of the results, such as a bias. Its index is n.
template <class View>
struct PerColumn {
  View view;

  template <class Rows>
  KILN_DEVICE auto prepare(const Rows& rows) const {
    // The warp holds each subtile's part, two elements to a lane.
    const auto parts = make_pack<Rows::across>([&](int i) {
      const auto n = rows.left(i) + static_cast<int>(threadIdx.x * 2 % Rows::width);
      return make_pack<2>([&](int j) { return view[least(n + j, rows.problem.n - 1)]; });
    });
    return [parts](int subtile, void* /*tile*/) KILN_INLINE {
      const auto part =
          select<Rows::across>(subtile % Rows::across, [&](int i) { return parts.values[i]; });
      const auto columns = make_pack<Rows::width / 8>(
          [&](int i) { return shuffle(part, static_cast<int>(threadIdx.x % 4) + 4 * i); });
      return make_pack<Rows::width / 4>([&](int pair) { return columns.values[pair / 2]; });
    };
  }
};

/// The same in every column, such as a row's scale. Its index counts the rows of all the matrices.
template <class View>
struct PerRow {
  View view;

  template <class Rows>
  KILN_DEVICE auto prepare(const Rows& rows) const {
    const auto parts = make_pack<Rows::down>([&](int i) {
      const auto m = rows.top(i * Rows::across) + static_cast<int>(threadIdx.x % wave_size / 4);
      return make_pack<2>([&](int j) {
        return view[rows.matrix * rows.problem.m + least(m + 8 * j, rows.problem.m - 1)];
      });
    });
    return [parts](int subtile, void* /*tile*/) KILN_INLINE {
      const auto part =
          select<Rows::down>(subtile / Rows::across, [&](int i) { return parts.values[i]; });
      return make_pack<Rows::width / 4>(
          [&](int pair) { return make_pack<2>([&](int) { return part.values[pair % 2]; }); });
    };
  }
};

/// Any other, such as a residual, with elements no larger than the output's. The warp loads it a
/// subtile ahead, in packs of 16 bytes, and turns it to the accumulators' layout in shared memory.
template <class T, class View>
struct PerElement {
  View view;

  template <class Rows>
  KILN_DEVICE auto prepare(const Rows& rows) const {
    using Tile = SharedTile<T, 16, Rows::width, false>;
    using Pairs = SubtileFragment<T, Rows::width>;
    constexpr int count = Tile::size / Tile::chunk / wave_size;
    const auto element = [](int i) {
      return (threadIdx.x % wave_size + i * wave_size) * Tile::chunk;
    };
    const auto load = [&, element](int subtile) KILN_INLINE {
      return make_pack<count>([&](int i) {
        return bit_cast<Words<16>>(view.template open<Tile::chunk>(
            rows.flat(subtile, element(i) / Rows::width, element(i) % Rows::width)));
      });
    };
    rows.prefetch(view);
    return [&rows, element, load, packs = load(rows.first)](int subtile,
                                                            void* memory) mutable KILN_INLINE {
      T* tile = static_cast<T*>(memory);
      KILN_UNROLL
      for (int i = 0; i < count; ++i)
        *reinterpret_cast<Words<16>*>(
            tile + Tile::at(element(i) / Rows::width, element(i) % Rows::width)) = packs.values[i];
      if (const int next = rows.after(subtile); next < Rows::count) {
        packs = load(next);
        // The output may be this very memory.
        if (Rows::overlap(next) > 0) native::fence_async_proxy_in_global();
      }
      native::sync_warp();
      const auto pairs = make_pack<Pairs::pair_count>(
          [&](int i) { return load_aligned<2>(tile + Tile::at(Pairs::m_of(i), Pairs::n_of(i))); });
      native::sync_warp();
      return pairs;
    };
  }
};

/// The output has the type `T`, and its map's box is a subtile.
template <class T>
struct TmaEpilogue {
  const native::TensorMap& map;
  /// The part of the buffer that is to be written next.
  u32 slot = 0;

  template <int BufferBytes, class Rows, class Expression, class... Inputs>
  KILN_DEVICE auto prepare(const Rows& rows, void* buffer, const Expression& expression,
                           const Inputs&... inputs) {
    if (native::elect_one()) native::prefetch_map(map);
    return [&](auto... open) KILN_INLINE {
      return [this, &rows, &expression, buffer, open...](int subtile,
                                                         const auto& sums) mutable KILN_INLINE {
        T* tile = free_tile<Rows::width, BufferBytes>(buffer);
        store(tile, compute(sums, expression, open(subtile, tile)...),
              {{static_cast<i32>(rows.left(subtile)), static_cast<i32>(rows.top(subtile)),
                static_cast<i32>(rows.matrix)}});
      };
    }(inputs.prepare(rows)...);
  }

  /// The buffer must outlive the stores.
  KILN_DEVICE void drain() const { native::wait_for_tma_stores<0>(); }

 private:
  template <int Width, int BufferBytes>
  KILN_DEVICE T* free_tile(void* buffer) {
    constexpr int slots = BufferBytes / (16 * Width * sizeof(T));
    native::wait_for_tma_stores<slots - 1>();
    native::sync_warp();
    slot = (slot + 1) % slots;
    return static_cast<T*>(buffer) + slot * 16 * Width;
  }

  template <class Accumulator, int Width, class Expression, class... Pairs>
  KILN_DEVICE static auto compute(const SubtileFragment<Accumulator, Width>& sums,
                                  const Expression& expression, const Pairs&... inputs) {
    SubtileFragment<T, Width> results;
    KILN_UNROLL
    for (int at = 0; at < Width / 2; ++at)
      expression(sums.pairs[at / 2].values[at % 2], inputs.values[at / 2].values[at % 2]...,
                 results.pairs[at / 2].values[at % 2]);
    return results;
  }

  template <int Width>
  KILN_DEVICE void store(T* tile, const SubtileFragment<T, Width>& results,
                         const Pack<i32, 3>& corner) const {
    using Tile = SharedTile<T, 16, Width, false>;
    if constexpr (sizeof(T) == 2) {
      const u32 lane = threadIdx.x % wave_size;
      KILN_UNROLL
      for (int i = 0; i < results.pair_count; i += 4)
        native::stmatrix(tile + Tile::at(lane % 16, lane / 16 * 8 + 4 * i),
                         make_pack<4>([&](int j) { return bit_cast<u32>(results.pairs[i + j]); }));
    } else {
      KILN_UNROLL
      for (int i = 0; i < results.pair_count; ++i)
        store_aligned(tile + Tile::at(results.m_of(i), results.n_of(i)), results.pairs[i]);
    }
    native::fence_async_proxy();
    native::sync_warp();
    if (native::elect_one()) native::tma_store(map, corner, tile);
  }
};

}  // namespace kiln
