// The map family's path for inputs whose layout disagrees with the outputs'.
//
// The space is a batch of planes. Outputs run through memory along x, and staged inputs along y. A
// block reads a tile of each staged input along y into shared memory, then evaluates along x.
#pragma once

#include <kiln/arguments.h>
#include <kiln/view.h>

namespace kiln {

template <int Threads, int TileX, int TileY, class Index>
struct Tile {
  static constexpr int threads = Threads;
  static constexpr u32 size_x = TileX;
  static constexpr u32 size_y = TileY;

  Index plane, x, y;
  /// How much of the plane is left from this corner.
  Index left_x, left_y;

  KILN_DEVICE bool has(u32 dx, u32 dy) const {
    return static_cast<i32>(dx) < left_x && static_cast<i32>(dy) < left_y;
  }
};

/// An operand that is read or written along x. With `Wide`, its packs are adjacent and aligned; a
/// pack may run on from one row into the next.
template <class T, bool Wide, class Planes, class Ys, class Xs>
struct Direct {
  T* data;
  Planes planes;
  Ys ys;
  Xs xs;

  template <class AnyTile>
  KILN_DEVICE T* at(const AnyTile& tile, u32 dx, u32 dy) const {
    return data + (planes.offset(tile.plane) + ys.offset(tile.y + static_cast<i32>(dy)) +
                   xs.offset(tile.x + static_cast<i32>(dx)));
  }

  template <class AnyTile>
  KILN_DEVICE const Direct& stage(const AnyTile& /*tile*/) const {
    return *this;
  }

  /// The pack from the tile's element number `first`, counted along x. Unless it is `there`, no
  /// memory is touched.
  template <int Width, class AnyTile>
  KILN_DEVICE auto open(const AnyTile& tile, u32 first, bool there) const {
    const auto address = [&](u32 number) {
      return at(tile, number % tile.size_x, number / tile.size_x);
    };
    if constexpr (!is_same<T, const T>) {
      Draft<T, Width> draft;
      draft.address = address(first);
      return draft;
    } else {
      const auto load = [&] {
        return Wide ? load_aligned<Width>(address(first))
                    : make_pack<Width>([&](int i) { return *address(first + i); });
      };
      decltype(load()) pack;
      if (there) pack = load();
      return pack;
    }
  }
};

template <class T, int Pitch>
struct StagedTile {
  const T* elements;

  template <int Width, class AnyTile>
  KILN_DEVICE Pack<T, Width> open(const AnyTile& tile, u32 first, bool there) const {
    if (tile.size_x * tile.size_y % (AnyTile::threads * Width) != 0 && !there) first = 0;
    return make_pack<Width>([&](int i) {
      const bool one_row = tile.size_x % Width == 0;
      const u32 number = one_row ? first : first + i;
      return elements[(number % tile.size_x + (one_row ? i : 0)) * Pitch + number / tile.size_x];
    });
  }
};

/// An input that is read along y, `Width` elements at a time. Its lines are `Pitch` apart in shared
/// memory, which spreads them over the banks. `Number` gives each its own array.
template <int Number, class T, int Width, int Pitch, class Source>
struct Staged {
  Source source;

  template <class AnyTile>
  KILN_DEVICE StagedTile<T, Pitch> stage(const AnyTile& tile) const {
    constexpr u32 area = AnyTile::size_x * AnyTile::size_y;
    constexpr int step = AnyTile::threads * Width;
    constexpr int count = (area + step - 1) / step;
    // The widest store that every line's start allows.
    constexpr int piece =
        Pitch == AnyTile::size_y || (Pitch & -Pitch) > Width ? Width : Pitch & -Pitch;
    __shared__ Words<16> words[(AnyTile::size_x * Pitch * sizeof(T) + 15) / 16];
    T* elements = reinterpret_cast<T*>(words);

    const auto number = [&](int k) { return threadIdx.x * Width + k * step; };
    const auto in_tile = [&](int k) { return (k + 1) * step <= area || number(k) < area; };
    Pack<T, Width> packs[count];
    KILN_UNROLL
    for (int k = 0; k < count; ++k) {
      const u32 dx = number(k) / tile.size_y;
      const u32 dy = number(k) % tile.size_y;
      if (in_tile(k) && tile.has(dx, dy)) packs[k] = load_aligned<Width>(source.at(tile, dx, dy));
    }
    KILN_UNROLL
    for (int k = 0; k < count; ++k) {
      T* to = elements + number(k) / tile.size_y * Pitch + number(k) % tile.size_y;
      const auto pieces = bit_cast<Pack<Pack<T, piece>, Width / piece>>(packs[k]);
      KILN_UNROLL
      for (int i = 0; i < Width / piece; ++i) {
        if (in_tile(k)) store_aligned<piece>(to + i * piece, pieces.values[i]);
      }
    }
    return {elements};
  }
};

/// Evaluates a thread's `Count` packs from the tile's element `first` on, with all loads ahead.
template <int Width, int Count, class AnyTile, class Expression, class... Operands>
KILN_DEVICE void map_tile(const AnyTile& tile, u32 first, const Expression& expression,
                          const Operands&... operands) {
  const auto is_there = [&](int k) {
    const u32 number = first + k * AnyTile::threads * Width;
    const bool fills_threads = tile.size_x * tile.size_y % (AnyTile::threads * Width) == 0;
    return (fills_threads || number < tile.size_x * tile.size_y) &&
           tile.has(number % tile.size_x, number / tile.size_x);
  };
  const auto fetch = [&](const auto& operand) KILN_INLINE {
    return make_pack<Count>([&](int k) KILN_INLINE {
      return operand.template open<Width>(tile, first + k * AnyTile::threads * Width, is_there(k));
    });
  };
  [&](auto&&... batches) KILN_INLINE {
    KILN_UNROLL
    for (int k = 0; k < Count; ++k) {
      if (!is_there(k)) continue;
      KILN_UNROLL
      for (int i = 0; i < Width; ++i) expression(batches.values[k].values[i]...);
      (close(batches.values[k]), ...);
    }
  }(fetch(operands)...);
}

/// Calls `expression(input elements..., output elements...)` at each index of each plane.
template <int Threads, int TileX, int TileY, int Width, int Count, class Index, class Expression,
          class... Operands>
KILN_DEVICE void tile(Index size_x, Index size_y, const Extent<Index>& tiles_x,
                      const Extent<Index>& tiles_y, const Expression& expression,
                      const Operands&... operands) {
  const Index line = tiles_x.divide(blockIdx.x);
  const Index plane = tiles_y.divide(line);
  const Index x = (static_cast<Index>(blockIdx.x) - line * tiles_x.size) * TileX;
  const Index y = (line - plane * tiles_y.size) * TileY;
  const Tile<Threads, TileX, TileY, Index> own{plane, x, y, size_x - x, size_y - y};
  [&](const auto&... staged) KILN_INLINE {
    __syncthreads();
    KILN_UNROLL
    for (u32 done = 0; done < TileX * TileY; done += Threads * Width * Count) {
      map_tile<Width, Count>(own, done + threadIdx.x * Width, expression, staged...);
    }
  }(operands.stage(own)...);
}

}  // namespace kiln
