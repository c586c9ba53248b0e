// A tensor that has an element for each score, such as a bias or a mask, on its way to a consumer.
//
// A lane's scores lie in short pieces of several rows, so loading their elements straight from
// memory is slow. Instead each warp copies its 16 rows of a key tile to shared memory, a step
// ahead.
#pragma once

#include <kiln/attention/problem.h>
#include <kiln/attention/row_copy.h>
#include <kiln/platform/hopper.h>

namespace kiln {

struct NoStagedTensor {
  static constexpr bool exists = false;
  struct Tile {};
};

/// Padding spreads its rows over the banks. A swizzle would take an instruction for each address.
template <class T, int Keys>
struct PaddedTile : SharedTile<T, 16, Keys, false> {
  static constexpr int pitch = Keys + (sizeof(T) == 1 ? 16 : 8);
  static constexpr int size = 16 * pitch;

  KILN_DEVICE static u32 at(u32 row, u32 key) { return row * pitch + key; }
};

/// Its rows lie in aligned packs of `Width`.
template <class T, class Index, int Keys, int Width>
struct StagedTensor {
  static constexpr bool exists = true;
  using Rows = RowTile<PaddedTile<T, Keys>, Keys, Width, false>;
  struct alignas(16) Tile {
    T values[Rows::size];
  };

  Heads<const T, Index> tensor;

  /// For a whole warp, whose rows of the work tile start at `m`. A `key` below 0 gives zeros.
  KILN_DEVICE void start(Tile& tile, const AttentionShape<Index>& shape, const AttentionWork work,
                         u32 m, i32 key) const {
    native::sync_warp();
    Rows::template fill<wave_size>(
        tile.values, Rows::lines, key < 0 ? 0 : shape.keys - key,
        [&](i32 row, i32 column) KILN_INLINE {
          return tensor.at(shape.place_of(work, static_cast<i32>(m) + row), key) + column;
        });
  }

  /// Gives a function from the row and column of one of this lane's `Scores` to its element.
  template <class Scores>
  KILN_DEVICE static auto await(const Tile& tile) {
    native::finish_copies_to_shared();
    native::sync_warp();
    const T* first = tile.values + Rows::at(Scores::m_of(0) % 16, Scores::first_n());
    return [first](int row, int column) KILN_INLINE {
      return load_aligned<2>(first + Rows::at(8 * row, Scores::n_of(column / 2 * 2)))
          .values[column % 2];
    };
  }
};

}  // namespace kiln
