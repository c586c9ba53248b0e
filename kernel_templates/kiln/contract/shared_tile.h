// One pipeline stage's tile of A or B in shared memory, and the threads' way to fill it.
//
// A SharedTile keeps the direction that its operand has in global memory, so a copy never
// transposes. Adjacent threads copy adjacent packs of one line, with cp.async where the target has
// it.
#pragma once

#include <kiln/contract/operand.h>
#include <kiln/platform/matrix.h>

namespace kiln {

/// A line is contiguous: it runs along mn if the tile is `MnMajor`, and else along k. Lines are cut
/// into panels of up to 128 bytes, whose 16-byte chunks are swizzled, so that a read has no bank
/// conflict along a line or across lines. With full panels this is wgmma's and TMA's 128B swizzle.
template <class T, int Mn, int K, bool MnMajor>
struct SharedTile {
  using Element = T;
  static constexpr bool mn_major = MnMajor;
  static constexpr bool transposed = false;
  static constexpr int mn = Mn;
  static constexpr int k = K;
  static constexpr int size = Mn * K;
  static constexpr u32 line_length = MnMajor ? Mn : K;
  static constexpr u32 lines = MnMajor ? K : Mn;
  static constexpr u32 chunk = 16 / sizeof(T);
  static constexpr u32 panel = line_length < 8 * chunk ? line_length : 8 * chunk;

  KILN_DEVICE static u32 swizzle(u32 line) { return line % 8 / (8 * chunk / panel) * chunk; }

  KILN_DEVICE static u32 at(u32 i_mn, u32 i_k) {
    const u32 line = MnMajor ? i_k : i_mn;
    const u32 along = MnMajor ? i_mn : i_k;
    return (along / panel * lines + line) * panel + (along % panel ^ swizzle(line));
  }
};

/// An MN-major operand's tile that is K-major in shared memory, for an atom that has no transposing
/// read. Only a RegisterTile fills one. Its threads store to rows that are up to 8 apart, so each 8
/// rows have a swizzle of their own.
template <class T, int Mn, int K>
struct TransposedTile : SharedTile<T, Mn, K, true> {
  static constexpr bool transposed = true;

  KILN_DEVICE static u32 at(u32 i_mn, u32 i_k) {
    using Stored = SharedTile<T, Mn, K, false>;
    return Stored::at(i_mn, i_k) ^ Stored::swizzle(i_mn / 8);
  }
};

/// A tile that is copied in aligned packs of `Width` along its lines. It must be `Ragged` if the
/// operand's edge can cut a pack short.
template <class Tile, int Width, bool Ragged>
struct CopiedTile : Tile {
  static constexpr int width = Width;
  static constexpr bool ragged = Ragged;
};

/// One thread's part in filling the k tiles of a work tile. It locates its rows of the operand
/// once, so each k tile costs only the divisions along k.
template <class Tile, int Threads, class Operand, class Index>
class TileLoader {
 public:
  using T = typename Operand::Element;

  KILN_DEVICE TileLoader(const Operand& operand, Index batch, Index first_mn, Index mn_extent)
      : operand_(operand), mn_left_(mn_extent - first_mn - static_cast<Index>(mn_of(0))) {
    const auto matrix = operand.batch.locate(batch, operand.origin);
    KILN_UNROLL
    for (int i = 0; i < mn_count; ++i) {
      const Index mn = first_mn + static_cast<Index>(mn_of(i));
      rows_[i] = operand.mn.locate(mn < mn_extent ? mn : 0, matrix);
    }
  }

  KILN_DEVICE void load(T* tile, Index first_k, Index k_extent) const {
    if (lines_at_once > Tile::lines && line(0) >= Tile::lines) return;
    if constexpr (native::has_async_copy<width * sizeof(T)>) {
      each_pack(first_k, k_extent, [&](int i, int j, Index offset, int count) KILN_INLINE {
        native::async_copy<width>(tile + Tile::at(mn_of(i), k_of(j)), operand_.data + offset,
                                  count);
      });
    } else {
      // All the loads come before any store, so that they are in flight together.
      Pack<T, width> packs[mn_count][k_count];
      each_pack(first_k, k_extent, [&](int i, int j, Index offset, int count) KILN_INLINE {
        packs[i][j] = {};
        if (count == width) packs[i][j] = load_aligned<width>(operand_.data + offset);
        if (Tile::ragged && count < width)
          packs[i][j] = make_pack<width>(
              [&](int at) { return at < count ? operand_.data[offset + at] : T{}; });
      });
      KILN_UNROLL
      for (int at = 0; at < mn_count * k_count; ++at)
        store_aligned<width>(tile + Tile::at(mn_of(at / k_count), k_of(at % k_count)),
                             packs[at / k_count][at % k_count]);
    }
  }

 private:
  static constexpr int width = Tile::width;
  static constexpr u32 line_packs = Tile::line_length / width;
  /// A power of two that divides the line.
  static constexpr u32 threads_in_line = least<u32>(line_packs & -line_packs, Threads);
  static constexpr u32 lines_at_once = Threads / threads_in_line;
  /// These four count one thread's packs.
  static constexpr int packs_in_line = line_packs / threads_in_line;
  static constexpr int line_count = (Tile::lines + lines_at_once - 1) / lines_at_once;
  static constexpr int mn_count = Tile::mn_major ? packs_in_line : line_count;
  static constexpr int k_count = Tile::mn_major ? line_count : packs_in_line;

  KILN_DEVICE static u32 along(int i) {
    return (threadIdx.x % threads_in_line + i * threads_in_line) * width;
  }
  KILN_DEVICE static u32 line(int i) {
    return threadIdx.x % Threads / threads_in_line + i * lines_at_once;
  }
  KILN_DEVICE static u32 mn_of(int i) { return Tile::mn_major ? along(i) : line(i); }
  KILN_DEVICE static u32 k_of(int j) { return Tile::mn_major ? line(j) : along(j); }

  /// Calls `visit(i, j, offset, count)` for the pack at mn_of(i) and k_of(j), of which `count`
  /// elements lie in the operand.
  template <class Visit>
  KILN_DEVICE void each_pack(Index first_k, Index k_extent, const Visit& visit) const {
    KILN_UNROLL
    for (int j = 0; j < k_count; ++j) {
      const Index k = first_k + static_cast<Index>(k_of(j));
      const auto along_k = operand_.k.locate(k < k_extent ? k : 0);
      KILN_UNROLL
      for (int i = 0; i < mn_count; ++i) {
        const auto location = rows_[i].plus(along_k);
        const Index mn_left =
            mn_left_ -
            i * static_cast<Index>(Tile::mn_major ? threads_in_line * width : lines_at_once);
        const Index left = Tile::mn_major ? mn_left : k_extent - k;
        const int count = Tile::ragged && left < width ? static_cast<int>(left) : width;
        visit(i, j, location.values[0],
              ((mn_left > 0) & (k < k_extent) & operand_.has(location)) ? count : 0);
      }
    }
  }

  const Operand& operand_;
  Index mn_left_;
  typename Operand::Where rows_[mn_count];
};

}  // namespace kiln
