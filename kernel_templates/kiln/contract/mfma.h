// The core of AMD's CDNA 2 and later, for 16-bit floats.
#pragma once

#include <kiln/contract/cores.h>

namespace kiln {

struct Mfma {
  /// 16 rows by 16. A lane has four adjacent elements of one row.
  template <class Tile, class T>
  KILN_DEVICE static Pack<T, 4> load(const T* tile, u32 row, u32 k) {
    row += threadIdx.x % 16;
    k += threadIdx.x % wave_size / 16 * 4;
    if constexpr (!Tile::along_rows) return load_aligned<4>(tile + Tile::at(row, k));
    return make_pack<4>([&](int i) { return tile[Tile::at(row, k + i)]; });
  }

  /// A lane gets four sums of one column. With the factors exchanged, they are of one row.
  template <class T>
  KILN_DEVICE static void add(f32* sums, const Pack<T, 4>& a, const Pack<T, 4>& b) {
    native::mfma(sums, b, a);
  }

  template <class Visit>
  KILN_DEVICE static void each_sum(const f32* sums, u32 row, u32 column, const Visit& visit) {
    visit(row + threadIdx.x % 16, column + threadIdx.x % wave_size / 16 * 4,
          make_pack<4>([&](int i) { return sums[i]; }));
  }
};

template <class A, class B, int Rows, int Columns>
using MfmaCore = WaveCore<Mfma, A, B, Rows, Columns>;

}  // namespace kiln
