// A block's way to fill a SharedTile with rows of q, k or v, each of which is one of its lines.
#pragma once

#include <kiln/contract/shared_tile.h>

namespace kiln {

/// The rows lie in aligned packs of `Width`. Adjacent threads take adjacent packs, or with `Across`
/// adjacent rows, for a tensor whose rows are interleaved. Only the first `Columns` are filled.
template <class Tile, int Columns, int Width, bool Across>
struct RowTile : Tile {
  using T = typename Tile::Element;
  static constexpr int columns = Columns;

  /// `address_of(line, column)` is used only within `lines` x `size`. Beyond, the tile gets zeros.
  /// It may only start the copies, as native::async_copy does.
  template <int Threads, class AddressOf>
  KILN_DEVICE static void fill(T* tile, i32 lines, i32 size, const AddressOf& address_of) {
    constexpr int thread_lines =
        Across ? least<int>(Tile::lines, Threads)
               : Threads / least<int>((Tile::panel & -Tile::panel) / Width, Threads);
    constexpr int thread_packs = Threads / thread_lines;
    constexpr int steps_along = (Columns + thread_packs * Width - 1) / (thread_packs * Width);
    constexpr int steps = steps_along * ((Tile::lines + thread_lines - 1) / thread_lines);
    const int thread = static_cast<int>(threadIdx.x % Threads);
    const auto spot_of = [&](int step) KILN_INLINE {
      const int line = Across ? thread % thread_lines : thread / thread_packs;
      const int pack = Across ? thread / thread_lines : thread % thread_packs;
      return Spot{line + step / steps_along * thread_lines,
                  (pack + step % steps_along * thread_packs) * Width};
    };
    const auto copy_from = [&](int first) KILN_INLINE {
      copy<least(steps, most_steps)>(tile, lines, size, address_of,
                                     [&](int i) KILN_INLINE { return spot_of(first + i); });
    };
    if constexpr (steps <= most_steps) {
      copy_from(0);
    } else {
      KILN_KEEP_ROLLED
      for (int first = 0; first < steps; first += most_steps) copy_from(first);
    }
  }

 private:
  static constexpr bool is_async = native::has_async_copy<Width * sizeof(T)> && !Tile::transposed;
  /// Of one thread's packs, how many are written out and in flight together.
  static constexpr int most_steps = is_async ? 16 : 4;

  struct Spot {
    int line, column;

    KILN_DEVICE bool within(int lines, int size) const { return line < lines && column < size; }
    KILN_DEVICE u32 in_tile(int i = 0) const {
      return Tile::mn_major ? Tile::at(column + i, line) : Tile::at(line, column + i);
    }
  };

  template <int Count, class AddressOf, class SpotOf>
  KILN_DEVICE static void copy(T* tile, i32 lines, i32 size, const AddressOf& address_of,
                               const SpotOf& spot_of) {
    Pack<T, Width> packs[Count] = {};
    KILN_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Spot spot = spot_of(i);
      const bool exists = spot.within(lines, size);
      if (!spot.within(Tile::lines, Columns)) continue;
      const T* from = address_of(spot.line, spot.column);
      if constexpr (is_async) {
        native::async_copy<Width>(tile + spot.in_tile(), from, exists ? Width : 0);
      } else if (exists) {
        packs[i] = load_aligned<Width>(from);
      }
    }
    KILN_UNROLL
    for (int i = 0; i < (is_async ? 0 : Count); ++i) {
      const Spot spot = spot_of(i);
      if (!spot.within(Tile::lines, Columns)) continue;
      if constexpr (Tile::transposed) {
        KILN_UNROLL
        for (int at = 0; at < Width; ++at) tile[spot.in_tile(at)] = packs[i].values[at];
      } else {
        store_aligned<Width>(tile + spot.in_tile(), packs[i]);
      }
    }
  }
};

}  // namespace kiln
