// A tile of a factor in shared memory, and the threads' way to fill it.
#pragma once

#include <kiln/contract/factor.h>
#include <kiln/platform/matrix.h>

namespace kiln {

/// Its lines run as the factor's elements do in memory: along the rows, or along the depth. They
/// are cut into panels of up to 128 bytes, whose 16-byte pieces are swizzled, so that neither a
/// line nor a cut across lines meets a bank twice. wgmma and bulk copies use the same layout.
template <class T, int Rows, int Depth, bool AlongRows>
struct FactorTile {
  using Element = T;
  static constexpr bool along_rows = AlongRows;
  static constexpr int rows = Rows;
  static constexpr int depth = Depth;
  static constexpr int size = Rows * Depth;
  static constexpr u32 length = AlongRows ? Rows : Depth;
  static constexpr u32 lines = AlongRows ? Depth : Rows;
  static constexpr u32 piece = 16 / sizeof(T);
  static constexpr u32 panel = length < 8 * piece ? length : 8 * piece;

  KILN_DEVICE static u32 at(u32 row, u32 k) {
    const u32 line = AlongRows ? k : row;
    const u32 along = AlongRows ? row : k;
    const u32 swizzle = line % 8 / (8 * piece / panel) * piece;
    return (along / panel * lines + line) * panel + (along % panel ^ swizzle);
  }
};

/// How a factor is copied: in aligned packs of `Width` along the tile's lines. A pack that is cut
/// short by the factor's edge must be `Ragged`.
template <class Tile, int Width, bool Ragged>
struct Copying : Tile {
  static constexpr int width = Width;
  static constexpr bool ragged = Ragged;
};

/// Fills one tile after another, down the depth of the same rows.
template <class How, int Threads, class Factor, class Index>
class TileLoader {
 public:
  using T = typename Factor::Element;

  KILN_DEVICE TileLoader(const Factor& factor, Index batch, Index first_row, Index rows)
      : factor_(factor), rows_left_(rows - first_row - static_cast<Index>(row_of(0))) {
    const auto matrix = factor.batches.place(batch, factor.origin);
    KILN_UNROLL
    for (int i = 0; i < row_count; ++i) {
      const Index row = first_row + static_cast<Index>(row_of(i));
      rows_[i] = factor.rows.place(row < rows ? row : 0, matrix);
    }
  }

  KILN_DEVICE void load(T* tile, Index first_k, Index depth) const {
    if (down > How::lines && line(0) >= How::lines) return;
    if constexpr (native::copies_directly<width * sizeof(T)>) {
      each_pack(first_k, depth, [&](int i, int j, Index offset, int count) KILN_INLINE {
        native::start_copy<width>(tile + How::at(row_of(i), k_of(j)), factor_.data + offset, count);
      });
    } else {
      // All the loads come before any store, so that they are in flight together.
      Pack<T, width> packs[row_count][k_count];
      each_pack(first_k, depth, [&](int i, int j, Index offset, int count) KILN_INLINE {
        packs[i][j] = {};
        if (count == width) packs[i][j] = load_aligned<width>(factor_.data + offset);
        if (How::ragged && count < width)
          packs[i][j] = make_pack<width>(
              [&](int at) { return at < count ? factor_.data[offset + at] : T{}; });
      });
      KILN_UNROLL
      for (int n = 0; n < row_count * k_count; ++n)
        store_aligned<width>(tile + How::at(row_of(n / k_count), k_of(n % k_count)),
                             packs[n / k_count][n % k_count]);
    }
  }

 private:
  static constexpr int width = How::width;
  /// The threads that share a line, and the lines that the block takes at once.
  static constexpr u32 across = How::length / width < Threads ? How::length / width : Threads;
  static constexpr u32 down = Threads / across;
  static constexpr int packs_in_line = How::length / width / across;
  static constexpr int line_count = (How::lines + down - 1) / down;
  static constexpr int row_count = How::along_rows ? packs_in_line : line_count;
  static constexpr int k_count = How::along_rows ? line_count : packs_in_line;

  KILN_DEVICE static u32 along(int i) { return (threadIdx.x % across + i * across) * width; }
  KILN_DEVICE static u32 line(int i) { return threadIdx.x % Threads / across + i * down; }
  KILN_DEVICE static u32 row_of(int i) { return How::along_rows ? along(i) : line(i); }
  KILN_DEVICE static u32 k_of(int j) { return How::along_rows ? line(j) : along(j); }

  /// Calls `visit(which row, which k, offset, how many elements there are)`.
  template <class Visit>
  KILN_DEVICE void each_pack(Index first_k, Index depth, const Visit& visit) const {
    KILN_UNROLL
    for (int j = 0; j < k_count; ++j) {
      const Index k = first_k + static_cast<Index>(k_of(j));
      const auto deep = factor_.depth.place(k < depth ? k : 0);
      KILN_UNROLL
      for (int i = 0; i < row_count; ++i) {
        const auto place = rows_[i].plus(deep);
        const Index rows =
            rows_left_ - i * static_cast<Index>(How::along_rows ? across * width : down);
        const Index left = How::along_rows ? rows : depth - k;
        const int count = How::ragged && left < width ? static_cast<int>(left) : width;
        visit(i, j, place.values[0], ((rows > 0) & (k < depth) & factor_.has(place)) ? count : 0);
      }
    }
  }

  const Factor& factor_;
  Index rows_left_;
  typename Factor::Where rows_[row_count];
};

}  // namespace kiln
