// The core of sm_90, for 16-bit floats: four waves, which read the tiles in the background.
#pragma once

#include <kiln/contract/mma.h>
#include <kiln/platform/hopper.h>

namespace kiln {

template <class A, class B, int Rows, int Columns>
class WgmmaCore {
 public:
  using T = typename A::Element;
  using Sum = f32;
  static constexpr int threads = 128;

  KILN_DEVICE WgmmaCore() { pin_sums(); }

  template <int Depth>
  KILN_DEVICE void multiply(const T* a, const T* b, u32 row, u32 column, u32 first_k) {
    const u64 left = native::describe_matrix(a + A::at(row, first_k), A::lines * 128);
    const u64 right = native::describe_matrix(b + B::at(column, first_k), B::lines * 128);
    native::open_wgmma_group();
    KILN_UNROLL
    for (u32 k = 0; k < Depth; k += 16) {
      KILN_UNROLL
      for (int i = 0; i < Rows / 64; ++i) {
        native::start_wgmma<T, Columns, A::along_rows, B::along_rows>(
            sums_[i], left + A::at(64 * i, k) / A::piece, right + B::at(0, k) / B::piece);
      }
    }
    native::close_wgmma_group();
  }

  /// Waits for all but the last multiply().
  KILN_DEVICE void catch_up() { native::await_wgmma_groups<1>(); }

  KILN_DEVICE void finish() {
    native::await_wgmma_groups<0>();
    pin_sums();
  }

  /// A wave's sums lie in patches of 16 x 64.
  static constexpr int patches = Rows / 64 * (Columns / 64);
  KILN_DEVICE static u32 row_of(int patch) {
    return patch / (Columns / 64) * 64 + threadIdx.x % threads / wave_size * 16;
  }
  KILN_DEVICE static u32 column_of(int patch) { return patch % (Columns / 64) * 64; }

  template <class Visit>
  KILN_DEVICE void each_sum(int patch, const Visit& visit) const {
    KILN_UNROLL
    for (int j = 0; j < 4; ++j)
      Mma::each_sum(sums_[patch / (Columns / 64)] + column_of(patch) / 2 + 8 * j, 0, 16 * j, visit);
  }

 private:
  KILN_DEVICE void pin_sums() {
    KILN_UNROLL
    for (int n = 0; n < Rows / 64 * (Columns / 2); ++n)
      native::pin(sums_[n / (Columns / 2)][n % (Columns / 2)]);
  }

  f32 sums_[Rows / 64][Columns / 2] = {};
};

}  // namespace kiln
