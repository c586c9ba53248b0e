// One thread's part of a k tile of A or B, on its way from global to shared memory.
//
// It has no branch: a compiler awaits a load where its branch ends, and moves multiplications past
// a later one. Each edge of the operand changes the address instead:
//
//   beyond k, or in the padding   the load reads `zero_pack`
//   beyond mn                     it reads the last row again, whose products no result takes
//   a pack that an edge cuts      it reads the pack that ends at the edge, and `store` shifts it
#pragma once

#include <kiln/contract/shared_tile.h>
#include <kiln/contract/zero_pack.h>

namespace kiln {

/// As one little-endian number, by fewer bytes than it has.
template <int Bytes>
KILN_DEVICE Words<Bytes> shifted_down(Words<Bytes> words, u32 bytes) {
  constexpr int count = Bytes / 4;
  const auto word = [&](int i) { return i < count ? words.values[i] : 0; };
  KILN_UNROLL
  for (int step = count / 2; step > 0; step /= 2) {
    KILN_UNROLL
    for (int i = 0; i < count; ++i)
      words.values[i] = (bytes & 4 * step) != 0 ? word(i + step) : word(i);
  }
  KILN_UNROLL
  for (int i = 0; i < count; ++i)
    words.values[i] = static_cast<u32>((u64{word(i + 1)} << 32 | word(i)) >> bytes % 4 * 8);
  return words;
}

/// The tile is cut into pieces of `piece_lines` x `piece_length`, each of which one thread loads in
/// packs along the operand's lines, and stores in packs along those of shared memory. A ragged
/// tile's lines must be at least a pack long.
template <class Tile, int Threads, class Operand, class Index>
class RegisterTile {
 public:
  using T = typename Operand::Element;

  KILN_DEVICE RegisterTile(const Operand& operand, Index batch, Index first_mn, Index mn_extent)
      : operand_(operand) {
    const auto matrix = operand.batch.locate(batch, operand.origin);
    KILN_UNROLL
    for (int i = 0; i < mn_count; ++i) {
      const Index mn = first_mn + static_cast<Index>(Tile::mn_major ? along(i) : line(i));
      const Index start = least<Index>(mn, mn_extent - (Tile::mn_major ? width : 1));
      rows_[i] = operand.mn.locate(start, matrix);
      if constexpr (Tile::mn_major) overhangs_[i] = static_cast<u32>(mn - start) % width;
    }
  }

  /// Issues the loads. Nothing here uses what they bring.
  KILN_DEVICE void load(Index first_k, Index k_end) {
    KILN_UNROLL
    for (int j = 0; j < k_count; ++j) {
      const Index k = first_k + static_cast<Index>(Tile::mn_major ? line(j) : along(j));
      const Index start = least<Index>(k, k_end - (Tile::mn_major ? 1 : width));
      const auto along_k = operand_.k.locate(start);
      if constexpr (!Tile::mn_major) overhangs_[j] = static_cast<u32>(k - start) % width;
      KILN_UNROLL
      for (int i = 0; i < mn_count; ++i) {
        const auto location = rows_[i].plus(along_k);
        const T* address = operand_.data + location.values[0];
        const bool exists = (k < k_end) & operand_.has(location);
        (Tile::mn_major ? packs_[j][i] : packs_[i][j]) = native::load_anywhere<sizeof(Loaded)>(
            exists ? address : static_cast<const void*>(&zero_pack));
      }
    }
  }

  KILN_DEVICE void store(T* tile) {
    KILN_UNROLL
    for (int i = 0; i < line_count; i += piece_lines) {
      KILN_UNROLL
      for (int j = 0; j < packs_in_line; j += piece_length / width) store_piece(tile, i, j);
    }
  }

 private:
  /// The elements of a store of 8 bytes.
  static constexpr int wide = 8 / sizeof(T);
  static constexpr int piece_lines = Tile::transposed ? wide : 1;
  /// A transposed piece is shortened, down to 8 bytes, so that every thread has one.
  static constexpr int fair_length = Tile::size / Threads / piece_lines;
  static constexpr int piece_length =
      Tile::transposed ? least(Tile::width, fair_length < wide ? wide : fair_length)
                       : (Tile::width < least(wide, 4) ? least(wide, 4) : Tile::width);
  static constexpr int width = least(Tile::width, piece_length);
  using Loaded = Words<sizeof(T) * width>;

  static constexpr u32 threads_in_line = least<u32>(Tile::line_length / piece_length, 32);
  static constexpr u32 lines_at_once = Threads / threads_in_line * piece_lines;
  /// These four count one thread's packs.
  static constexpr int packs_in_line = Tile::line_length / threads_in_line / width;
  static constexpr int line_count = (Tile::lines + lines_at_once - 1) / lines_at_once * piece_lines;
  static constexpr int mn_count = Tile::mn_major ? packs_in_line : line_count;
  static constexpr int k_count = Tile::mn_major ? line_count : packs_in_line;

  /// Adjacent threads take adjacent pieces of a line. To transpose, 16 threads take 8 x 2 pieces
  /// instead, whose stores TransposedTile spreads over all the banks.
  static constexpr u32 abreast =
      Tile::transposed ? least<u32>(threads_in_line, 8) : threads_in_line;

  /// Where the thread's pack of this number lies in a line, and where its line lies in the tile.
  KILN_DEVICE static u32 along(int pack) {
    const u32 thread = threadIdx.x % abreast + threadIdx.x / (2 * abreast) * abreast;
    const u32 piece = thread % threads_in_line + pack * width / piece_length * threads_in_line;
    return piece * piece_length + pack * width % piece_length;
  }
  KILN_DEVICE static u32 line(int number) {
    const u32 piece = threadIdx.x / abreast % 2 + threadIdx.x % Threads / (2 * threads_in_line) * 2;
    // Where a small tile has fewer pieces than there are threads, several store the same.
    return piece * piece_lines % Tile::lines + number / piece_lines * lines_at_once +
           number % piece_lines;
  }

  /// Of the thread's line `i`, counted from its pack `j`.
  KILN_DEVICE T element(int i, int j, int at) const {
    return bit_cast<Pack<T, width>>(packs_[i][j + at / width]).values[at % width];
  }

  /// From the thread's line `i` and pack `j` on.
  KILN_DEVICE void store_piece(T* tile, int i, int j) {
    if constexpr (Tile::transposed) {
      // Here the shift costs nothing. What it drops goes round to the rows beyond the edge.
      const u32 overhang = Tile::ragged ? overhangs_[j] : 0;
      KILN_UNROLL
      for (int at = 0; at < piece_length; ++at)
        store_aligned(tile + Tile::at(along(j) + (at - overhang) % piece_length, line(i)),
                      make_pack<piece_lines>([&](int k) { return element(i + k, j, at); }));
    } else {
      if constexpr (Tile::ragged) {
        KILN_UNROLL
        for (int pack = j; pack < j + piece_length / width; ++pack)
          packs_[i][pack] = shifted_down(packs_[i][pack], overhangs_[pack] * sizeof(T));
      }
      store_aligned(
          tile + (Tile::mn_major ? Tile::at(along(j), line(i)) : Tile::at(line(i), along(j))),
          make_pack<piece_length>([&](int at) { return element(i, j, at); }));
    }
  }

  const Operand& operand_;
  typename Operand::Where rows_[mn_count];
  /// By how many elements the edge cuts each pack of a line short.
  u32 overhangs_[packs_in_line];
  Loaded packs_[line_count][packs_in_line];
};

}  // namespace kiln
