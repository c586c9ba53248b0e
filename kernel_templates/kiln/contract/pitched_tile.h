// A stage's tile for the interleaved pipeline, and the threads' way to fill it. Its lines are
// padded and not swizzled, so each address is a thread's first plus a constant.
#pragma once

#include <kiln/contract/operand.h>
#include <kiln/platform/matrix.h>

namespace kiln {

/// `MnMajor` is the operand's. A K-major operand may be `Transposed` on its way, for which it is
/// copied an element at a time.
template <class T, int Mn, int K, bool MnMajor, bool Transposed>
struct PitchedTile {
  using Element = T;
  static constexpr bool mn_major = MnMajor;
  static constexpr bool transposed = Transposed;
  static constexpr int mn = Mn;
  static constexpr int k = K;
  /// It puts 4 elements from each of adjacent lines in different banks.
  static constexpr int padding = 4;
  static constexpr int mn_stride = MnMajor || Transposed ? 1 : K + padding;
  static constexpr int k_stride = MnMajor || Transposed ? Mn + padding : 1;
  static constexpr int size = greatest(Mn * mn_stride, K* k_stride);

  KILN_DEVICE static constexpr int at(int i_mn, int i_k) {
    return i_mn * mn_stride + i_k * k_stride;
  }
};

/// As TileLoader, with fewer instructions for each copy. Every thread has as many.
template <class Tile, int Threads, class Operand, class Index>
class PitchedTileLoader {
 public:
  using T = typename Operand::Element;

  KILN_DEVICE PitchedTileLoader(const Operand& operand, Index batch, Index first_mn,
                                Index mn_extent)
      : operand_(operand), mn_left_(mn_extent - first_mn - own_mn()) {
    const auto matrix = operand.batch.locate(batch, operand.origin);
    KILN_UNROLL
    for (int i = 0; i < mn_count; ++i) {
      const Index mn = first_mn + own_mn() + i * mn_step;
      rows_[i] = operand.mn.locate(mn < mn_extent ? mn : 0, matrix);
    }
  }

  /// Starts one of `Parts` shares of the copies.
  template <int Parts>
  KILN_DEVICE void load(int part, T* tile, Index first_k, Index k_end) const {
    tile += Tile::at(own_mn(), own_k());
    KILN_UNROLL
    for (int at = 0; at < mn_count * k_count; ++at) {
      if (at * Parts / (mn_count * k_count) != part) continue;
      const int i = at / k_count;
      const int j = at % k_count;
      const Index k = first_k + own_k() + j * k_step;
      const auto location = rows_[i].plus(operand_.k.locate(k));
      const Index mn_left = mn_left_ - i * mn_step;
      const Index left = Tile::mn_major ? mn_left : k_end - k;
      const int count = Tile::ragged && left < width ? static_cast<int>(left) : width;
      // To save a test for each element, a row beyond mn is the first again. No result takes it.
      const bool exists = (Tile::transposed || mn_left > 0) & (k < k_end) & operand_.has(location);
      native::async_copy<width>(tile + Tile::at(i * mn_step, j * k_step),
                                operand_.data + location.values[0], exists ? count : 0);
    }
  }

 private:
  static constexpr int width = Tile::width;
  static constexpr int line_packs = (Tile::mn_major ? Tile::mn : Tile::k) / width;
  /// To transpose, a wave takes 8 k of 4 rows, which lie in all the banks.
  static constexpr int threads_in_line =
      Tile::transposed ? 8 : least(line_packs & -line_packs, Threads);
  static constexpr int lines_at_once = Threads / threads_in_line;
  static constexpr int mn_step = Tile::mn_major ? threads_in_line * width : lines_at_once;
  static constexpr int k_step = Tile::mn_major ? lines_at_once : threads_in_line * width;
  static constexpr int mn_count = Tile::mn / mn_step;
  static constexpr int k_count = Tile::k / k_step;
  static_assert(Tile::mn % mn_step == 0 && Tile::k % k_step == 0);

  KILN_DEVICE static int along() { return static_cast<int>(threadIdx.x % threads_in_line * width); }
  KILN_DEVICE static int line() { return static_cast<int>(threadIdx.x / threads_in_line); }
  KILN_DEVICE static int own_mn() { return Tile::mn_major ? along() : line(); }
  KILN_DEVICE static int own_k() { return Tile::mn_major ? line() : along(); }

  const Operand& operand_;
  Index mn_left_;
  typename Operand::Where rows_[mn_count];
};

}  // namespace kiln
