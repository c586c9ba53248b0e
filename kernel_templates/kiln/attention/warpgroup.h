// The parts of a warp-specialised attention kernel for sm_90: a warpgroup's accumulators and its
// products, the stages that TMA fills, and the turns that the consumers take.
#pragma once

#include <kiln/contract/mma.h>
#include <kiln/platform/tma.h>

namespace kiln {

/// This thread's warpgroup, in a form that the compiler knows to be the same in the whole warp.
KILN_DEVICE u32 warpgroup_index() { return shuffle(threadIdx.x / native::warpgroup_threads, 0); }

/// Each warp has 16 of its warpgroup's 64 rows.
KILN_DEVICE u32 first_row_of_warp() {
  return threadIdx.x % native::warpgroup_threads / wave_size * 16;
}

/// 64 x `K` 16-bit elements in a warpgroup's registers, as the A of a product.
template <int K>
struct RegisterOperand {
  Pack<u32, 4> steps[K / 16];

  /// From the rows of a K-major tile that start at `m`.
  template <class Tile, class T>
  KILN_DEVICE void load(const T* tile, u32 m) {
    m += first_row_of_warp();
    KILN_UNROLL
    for (int i = 0; i < K / 16; ++i) steps[i] = MmaAtom::load<Tile>(tile, m, 16 * i);
  }

  KILN_DEVICE void fence() {
    KILN_UNROLL
    for (int at = 0; at < K / 4; ++at) native::fence_register(steps[at / 4].values[at % 4]);
  }
};

/// 64 x `N` accumulators. A product is only started: its operands
/// and these are in use until a wait has covered it, after which they need a fence().
template <class T, int N>
class WarpgroupAccumulators : public AtomLayout<MmaAtom, 16, N> {
 public:
  using Accumulator = f32;

  KILN_DEVICE static u32 m_of(int row) { return first_row_of_warp() + MmaAtom::m_of(row); }
  KILN_DEVICE f32& at(int row, int column) { return values_[this->register_of(row, column)]; }

  /// Replaces them by the product of the rows of tile `a` from `m` on, and tile `b`.
  template <class A, class B, int K>
  KILN_DEVICE void start_product(const T* a, u32 m, const T* b) {
    const u64 first_a = descriptor<A>(a + m * A::panel);
    const u64 first_b = descriptor<B>(b);
    native::wgmma_fence();
    KILN_UNROLL
    for (u32 k = 0; k < K; k += 16) {
      native::wgmma<T, N, false, B::mn_major>(values_, step<A>(first_a, k), step<B>(first_b, k),
                                              k > 0);
    }
    native::wgmma_commit_group();
  }

  template <class B, int K>
  KILN_DEVICE void start_product(const RegisterOperand<K>& a, const T* b, bool accumulates) {
    const u64 first_b = descriptor<B>(b);
    native::wgmma_fence();
    KILN_UNROLL
    for (u32 k = 0; k < K; k += 16) {
      native::wgmma<T, N, B::mn_major>(values_, a.steps[k / 16], step<B>(first_b, k),
                                       accumulates || k > 0);
    }
    native::wgmma_commit_group();
  }

  KILN_DEVICE void fence() {
    KILN_UNROLL
    for (f32& value : values_) native::fence_register(value);
  }

  /// Rounded to 16 bits. Each lane already holds the elements that it needs.
  KILN_DEVICE RegisterOperand<N> rounded() const {
    RegisterOperand<N> operand;
    KILN_UNROLL
    for (int at = 0; at < N / 4; ++at)
      operand.steps[at / 4].values[at % 4] =
          native::round_pair<T>(values_[2 * at], values_[2 * at + 1]);
    return operand;
  }

 private:
  template <class Tile>
  KILN_DEVICE static u64 descriptor(const T* first) {
    return native::matrix_descriptor(first, Tile::lines * 128);
  }
  template <class Tile>
  KILN_DEVICE static u64 step(u64 descriptor, u32 k) {
    return native::advanced(descriptor, Tile::at(0, k) * sizeof(T));
  }

  f32 values_[N / 2];
};

/// A warp's memory for turning its 16 rows of results, a panel at a time, so that each lane stores
/// 16 bytes and each row whole sectors.
template <class T>
class RowStore {
 public:
  /// Of the warpgroup's results, only `count` x `size` exist. Each pack of `Width` goes to
  /// `address_of(m, column)`, which is aligned.
  template <int Width, int N, class AddressOf>
  KILN_DEVICE void store(const RegisterOperand<N>& results, i32 count, i32 size,
                         const AddressOf& address_of) {
    const u32 lane = threadIdx.x % wave_size;
    const auto m = static_cast<i32>(first_row_of_warp() + lane / 8);
    KILN_UNROLL
    for (int panel = 0; panel < N; panel += 64) {
      KILN_UNROLL
      for (int n = 0; n < least(64, N - panel); n += 16)
        native::stmatrix(values_ + Tile::at(lane % 16, n + lane / 16 * 8),
                         results.steps[(panel + n) / 16]);
      native::sync_warp();
      const auto packs = make_pack<4>([&](int i) {
        return load_aligned<8>(values_ + Tile::at(lane / 8 + 4 * i, lane % 8 * 8));
      });
      native::sync_warp();
      KILN_UNROLL
      for (int at = 0; at < 4 * 8; at += Width) {
        const i32 column = panel + static_cast<i32>(lane % 8) * 8 + at % 8;
        T* const address = address_of(m + 4 * (at / 8), column);
        const auto pieces = bit_cast<Pack<Pack<T, Width>, 8 / Width>>(packs.values[at / 8]);
        if (m + 4 * (at / 8) < count && column < size)
          store_aligned<Width>(address, pieces.values[at % 8 / Width]);
      }
    }
  }

 private:
  using Tile = SharedTile<T, 16, 64, false>;

  T values_[Tile::size];
};

/// The mbarriers of `Stages` tiles that one thread fills by TMA, and that the consumers use. Each
/// side counts the tiles that have passed, and names a stage by that count.
template <int Stages>
class StageBarriers {
 public:
  KILN_DEVICE void init(u32 consumer_warps, u32 producer_arrivals = 1) {
    for (int stage = 0; stage < Stages; ++stage) {
      full_[stage].init(producer_arrivals);
      empty_[stage].init(consumer_warps);
    }
  }

  KILN_DEVICE void wait_until_empty(u32 count) {
    empty_[count % Stages].wait(count / Stages % 2 ^ 1);
  }
  KILN_DEVICE native::Mbarrier& full(u32 count) { return full_[count % Stages]; }

  /// Starts the loads of a tile's panels, which lie side by side from coordinate 0 of the map.
  template <class Tile, class T>
  KILN_DEVICE void fill(u32 count, T (&tiles)[Stages][Tile::size], const native::TensorMap& map,
                        i32 second, i32 third, i32 fourth) {
    full(count).arrive_and_expect(Tile::size * sizeof(T));
    KILN_UNROLL
    for (i32 along = 0; along < Tile::line_length; along += Tile::panel) {
      native::tma_load(tiles[count % Stages] + along * Tile::lines, map,
                       Pack<i32, 4>{{along, second, third, fourth}}, full(count));
    }
  }

  KILN_DEVICE void wait_until_full(u32 count) { full(count).wait(count / Stages % 2); }
  /// For a whole warp.
  KILN_DEVICE void release(u32 count) {
    if (threadIdx.x % wave_size == 0) empty_[count % Stages].arrive();
  }

 private:
  native::Mbarrier full_[Stages];
  native::Mbarrier empty_[Stages];
};

/// The consumers start their products in a fixed order. The tensor cores then work for one while
/// another does its softmax, where otherwise all would want the same unit at once.
template <int Consumers>
class Turns {
 public:
  KILN_DEVICE explicit Turns(u32 consumer) : consumer_(consumer) {
    if (consumer == Consumers - 1) pass();
  }

  KILN_DEVICE void take() const {
    if constexpr (Consumers > 1) native::wait_at_barrier(1 + consumer_, threads);
  }
  KILN_DEVICE void pass() const {
    if constexpr (Consumers > 1)
      native::arrive_at_barrier(consumer_ == Consumers - 1 ? 1 : 2 + consumer_, threads);
  }
  /// After the last turn, the first consumer waits for no other.
  KILN_DEVICE void pass_for_the_last_time() const {
    if (consumer_ != Consumers - 1) pass();
  }

 private:
  static constexpr u32 threads = 2 * native::warpgroup_threads;

  u32 consumer_;
};

/// Calls `visit` with the numbers of this block's work tiles. The blocks take them forwards and
/// backwards in turn, which evens out work that grows or shrinks steadily.
template <class Index, class Visit>
KILN_DEVICE void each_work_tile_in_turn(Index count, const Visit& visit) {
  u32 place = blockIdx.x;
  KILN_KEEP_ROLLED
  for (Index first = 0; first + place < count; first += gridDim.x, place = gridDim.x - 1 - place)
    visit(first + static_cast<Index>(place));
}

}  // namespace kiln
