// float32's warp tile in the interleaved pipeline, where each instruction that is not an FMA takes
// an FMA's place. For each k, a thread reads a column of A and a row of B, 16 bytes at a time, and
// adds their outer product to its `M / 4` x `N / 8` accumulators, which lie in blocks of 4 x 4.
//
// An FMA issues every cycle only if its operands come from different register banks. A read along k
// would move an operand to the other bank with each k, so both tiles must be MN-major in shared
// memory.
#pragma once

#include <kiln/contract/warp_tile.h>

namespace kiln {

template <class A, class B, int M, int N>
class OuterProductTile {
 public:
  using Accumulator = f32;
  static constexpr int threads = 32;
  static constexpr int step = 1;
  static constexpr int rows = M / 4;
  static constexpr int columns = N / 8;
  static_assert(A::mn_stride == 1 && B::mn_stride == 1);

  struct Fragments {
    Pack<f32, rows> a;
    Pack<f32, columns> b;
  };

  KILN_DEVICE static Fragments read(const f32* a, const f32* b) {
    return {read_blocks<rows, 4>(a + first_m()), read_blocks<columns, 8>(b + first_n())};
  }

  /// It goes to and fro, so that each FMA shares an operand with the one before.
  KILN_DEVICE void multiply(const Fragments& fragments) {
    KILN_UNROLL
    for (int at = 0; at < rows * columns; ++at) {
      const int i = at / columns;
      const int j = i % 2 == 0 ? at % columns : columns - 1 - at % columns;
      accumulators_[i][j] =
          multiply_add(fragments.a.values[i], fragments.b.values[j], accumulators_[i][j]);
    }
  }

  /// A pack lies in adjacent registers, which would tie each accumulator to the bank of its element
  /// of B. Adding zero makes the pack a copy.
  template <class Visit>
  KILN_DEVICE void each_fragment(const Visit& visit) const {
    KILN_UNROLL
    for (int at = 0; at < rows * columns; at += block) {
      const int i = at / columns;
      const int j = at % columns;
      visit(first_m() + i / block * block * 4 + i % block, first_n() + j * 8,
            make_pack<block>([&](int along) { return accumulators_[i][j + along] + 0.0F; }));
    }
  }

 private:
  static constexpr int block = 4;

  /// Each four lanes read only two packs of A, and two of B. Shared memory then serves half a wave
  /// in a cycle, and not a quarter.
  KILN_DEVICE static u32 first_m() { return (threadIdx.x % 2 + threadIdx.x / 16 % 2 * 2) * block; }
  KILN_DEVICE static u32 first_n() { return threadIdx.x / 2 % 8 * block; }

  template <int Count, int Lanes>
  KILN_DEVICE static Pack<f32, Count> read_blocks(const f32* first) {
    return bit_cast<Pack<f32, Count>>(make_pack<Count / block>(
        [&](int i) { return load_aligned<block>(first + i * block * Lanes); }));
  }

  f32 accumulators_[rows][columns] = {};
};

}  // namespace kiln
