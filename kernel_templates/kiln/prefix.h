// Prefix sums within a block and from block to block, for the scan and sort families.
#pragma once

#include <kiln/functors/arithmetic.h>
#include <kiln/pack.h>

namespace kiln {

/// Where a thread's pack `k` of `Count` lies among those of `Lanes` adjacent threads. A wave's
/// packs are together, and for each `k` they are adjacent.
template <int Lanes, int Count>
KILN_DEVICE int place_of_pack(int k) {
  constexpr u32 span = Lanes < wave_size ? Lanes : wave_size;
  const u32 lane = threadIdx.x % Lanes;
  return static_cast<int>((lane / span * Count + k) * span + lane % span);
}

/// Replaces each of `sums` by the sum of those placed before it, and returns the sum of them all.
/// The whole block must call it.
template <int Threads, int Lanes, class T, int Count>
KILN_DEVICE T scan_lanes(T (&sums)[Count]) {
  constexpr int span = Lanes < wave_size ? Lanes : wave_size;
  const int lane = static_cast<int>(threadIdx.x % wave_size);
  T total = 0;
  KILN_UNROLL
  for (T& sum : sums) {
    KILN_UNROLL
    for (int distance = 1; distance < span; distance *= 2) {
      const T earlier = shuffle(sum, (lane - distance) & (wave_size - 1));
      if (lane % span >= distance) sum = op::add(earlier, sum);
    }
    // One rotation gives each lane the sum before it, and the first lane the whole.
    const int first = lane / span * span;
    const T rotated = span > 1 ? shuffle(sum, first + (lane + span - 1) % span) : sum;
    sum = lane == first ? total : op::add(total, rotated);
    total = op::add(total, span > 1 ? shuffle(rotated, first) : rotated);
  }
  if constexpr (Lanes > wave_size) {
    constexpr int waves = Lanes / wave_size;
    __shared__ T totals[Threads / wave_size];
    const int wave = static_cast<int>(threadIdx.x / wave_size);
    if (lane == 0) totals[wave] = total;
    __syncthreads();
    T before = total = 0;
    KILN_UNROLL
    for (int other = 0; other < waves; ++other) {
      if (other == wave % waves) before = total;
      total = op::add(total, totals[wave / waves * waves + other]);
    }
    __syncthreads();
    KILN_UNROLL
    for (T& sum : sums) sum = op::add(before, sum);
  }
  return total;
}

/// Gives each tile of a line the sum of the tiles before it, within one kernel.
///
/// A tile posts its sum, and the last tile of each group posts the group's. A tile then adds up the
/// earlier posts of its group, and those of the earlier groups. No post waits on a chain of others,
/// and what is added to what does not depend on timing.
template <int Threads, class T>
class Relay {
 public:
  /// `board` starts as zeros: a counter, then for each line the posts of its tiles and its groups.
  KILN_DEVICE explicit Relay(i64* board) : board_(board) {}

  /// Tiles are numbered as their blocks start, so that none waits for a block that is not running.
  KILN_DEVICE i64 take_tile() const {
    __shared__ i64 number;
    if (threadIdx.x == 0)
      number = static_cast<i64>(atomicAdd(reinterpret_cast<u64*>(board_), u64{1}));
    __syncthreads();
    return number;
  }

  KILN_DEVICE T sum_before(i64 line, i64 tile, i64 tiles, T own) const {
    const i64 first = line * (tiles + tiles / Threads);
    const i64 group = tile / Threads;
    if (threadIdx.x == 0) post(first + tile, own);
    const i64 other = group * Threads + threadIdx.x;
    T part[1] = {other < tile ? await(first + other) : T{0}};
    const T in_group = scan_lanes<Threads, Threads>(part);
    if (threadIdx.x == 0 && tile % Threads == Threads - 1)
      post(first + tiles + group, op::add(in_group, own));
    if (group == 0) return in_group;
    part[0] = 0;
    for (i64 earlier = threadIdx.x; earlier < group; earlier += Threads)
      part[0] = op::add(part[0], await(first + tiles + earlier));
    return op::add(scan_lanes<Threads, Threads>(part), in_group);
  }

 private:
  /// Each word of a post has 32 bits of the sum and a flag of its own, so no fence is needed.
  static constexpr int words = sizeof(T) / 4;

  KILN_DEVICE void post(i64 place, T sum) const {
    const auto parts = bit_cast<Pack<u32, words>>(sum);
    KILN_UNROLL
    for (int i = 0; i < words; ++i)
      native::report(board_ + 1 + place * words + i, i64{1} << 32 | parts.values[i]);
  }

  KILN_DEVICE T await(i64 place) const {
    for (;;) {
      const auto seen =
          make_pack<words>([&](int i) { return native::observe(board_ + 1 + place * words + i); });
      if (seen.values[0] != 0 && seen.values[words - 1] != 0)
        return bit_cast<T>(
            make_pack<words>([&](int i) { return static_cast<u32>(seen.values[i]); }));
    }
  }

  i64* board_;
};

}  // namespace kiln
