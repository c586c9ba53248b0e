// Shuffles, votes, matches and reductions.
//
// A wave of 64 is two warps. A mask of 32 bits names lanes of the caller's own warp, so a kernel
// that was written for 32 lanes does what it does on NVIDIA. The whole wave takes part if the mask
// has 64 bits, or if an offset or a width is too large for a warp.
#pragma once

#include <kiln/dialect/builtins/lanes.h>

namespace kiln::dialect {

/// How many lanes a mask of this type can name.
template <class Mask>
constexpr int reach = sizeof(Mask) == sizeof(u64) ? wave_size : 32;

template <class Mask>
using Ballot = decltype(Mask() | 0U);

template <class Mask>
KILN_DEVICE int first_lane() {
  return own_lane() & -reach<Mask>;
}

template <class Mask>
KILN_DEVICE Party party_of(Mask mask, int width = 32) {
  if (sizeof(Mask) == sizeof(u64)) return {static_cast<u64>(mask), 0};
  const u64 lanes = static_cast<u32>(mask);
  return {width > 32 ? lanes << 32 | lanes : lanes << first_lane<Mask>(), 0};
}

/// The width of a shuffle that names none.
template <class Mask>
KILN_DEVICE int width_for(unsigned offset) {
  return offset < 32 ? reach<Mask> : wave_size;
}

// The lane that each kind of shuffle reads, where the wave is cut into runs of `width`.
KILN_BUILTIN int lane_at(int index, int width) {
  return (own_lane() & -width) | (index & (width - 1));
}
KILN_BUILTIN int lane_up(unsigned offset, int width) {
  const unsigned lane = own_lane();
  return (lane & (width - 1)) >= offset ? lane - offset : lane;
}
KILN_BUILTIN int lane_down(unsigned offset, int width) {
  const unsigned lane = own_lane();
  return offset < width - (lane & (width - 1)) ? lane + offset : lane;
}
KILN_BUILTIN int lane_xor(unsigned bits, int width) {
  const unsigned lane = own_lane();
  return (lane ^ bits) <= (lane | (width - 1)) ? lane ^ bits : lane;
}

template <class Mask, class T>
KILN_DEVICE u64 lanes_with_equal(Mask mask, T value) {
  static_assert(sizeof(T) <= sizeof(u64));
  u64 bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  const Party party = party_of(mask);
  u64 peers = 0;
  for (u64 rest = vote(party, true); rest != 0;) {
    const bool is_equal = read_lane(party, bits, __builtin_ctzll(rest)) == bits;
    const u64 equals = vote(party, is_equal);
    if (is_equal) peers = equals;
    rest &= ~equals;
  }
  return peers >> first_lane<Mask>();
}

template <class Mask, class T, class Combine>
KILN_DEVICE T reduce_lanes(Mask mask, T value, Combine combine) {
  const Party party = party_of(mask);
  u64 rest = vote(party, true);
  if (__builtin_popcountll(rest) == reach<Mask>) {
    KILN_UNROLL
    for (int bit = 1; bit < reach<Mask>; bit *= 2)
      value = combine(value, read_lane(party, value, own_lane() ^ bit));
    return value;
  }
  T total = read_lane(party, value, __builtin_ctzll(rest));
  while ((rest &= rest - 1) != 0)
    total = combine(total, read_lane(party, value, __builtin_ctzll(rest)));
  return total;
}

}  // namespace kiln::dialect

#if defined(__HIPCC_RTC__)
// ROCm 7 has these, for masks of 64 bits only.
#define __activemask kiln_activemask
#define __all_sync kiln_all_sync
#define __any_sync kiln_any_sync
#define __ballot_sync kiln_ballot_sync
#define __match_all_sync kiln_match_all_sync
#define __match_any_sync kiln_match_any_sync
#define __reduce_add_sync kiln_reduce_add_sync
#define __reduce_and_sync kiln_reduce_and_sync
#define __reduce_max_sync kiln_reduce_max_sync
#define __reduce_min_sync kiln_reduce_min_sync
#define __reduce_or_sync kiln_reduce_or_sync
#define __reduce_xor_sync kiln_reduce_xor_sync
#define __shfl_down_sync kiln_shfl_down_sync
#define __shfl_sync kiln_shfl_sync
#define __shfl_up_sync kiln_shfl_up_sync
#define __shfl_xor_sync kiln_shfl_xor_sync
#define __syncwarp kiln_syncwarp
#endif

template <class Mask, class T>
KILN_DEVICE T __shfl_sync(Mask mask, T value, int lane, int width = kiln::dialect::reach<Mask>) {
  using namespace kiln::dialect;
  return read_lane(party_of(mask, width), value, lane_at(lane, width));
}

#define KILN_SHUFFLE(name, source)                                         \
  template <class Mask, class T>                                           \
  KILN_DEVICE T name(Mask mask, T value, unsigned offset, int width = 0) { \
    using namespace kiln::dialect;                                         \
    if (width == 0) width = width_for<Mask>(offset);                       \
    return read_lane(party_of(mask, width), value, source(offset, width)); \
  }
KILN_SHUFFLE(__shfl_up_sync, lane_up)
KILN_SHUFFLE(__shfl_down_sync, lane_down)
KILN_SHUFFLE(__shfl_xor_sync, lane_xor)
#undef KILN_SHUFFLE

template <class Mask = unsigned>
KILN_DEVICE void __syncwarp(Mask mask = ~0U) {
  kiln::dialect::synchronize(kiln::dialect::party_of(mask));
}

KILN_BUILTIN unsigned __activemask(int line = __builtin_LINE()) {
  using namespace kiln::dialect;
  return static_cast<unsigned>(vote({~0ULL, line}, true) >> first_lane<unsigned>());
}

template <class Mask>
KILN_DEVICE kiln::dialect::Ballot<Mask> __ballot_sync(Mask mask, int aye) {
  using namespace kiln::dialect;
  return static_cast<Ballot<Mask>>(vote(party_of(mask), aye != 0) >> first_lane<Mask>());
}

template <class Mask>
KILN_DEVICE int __any_sync(Mask mask, int aye) {
  return __ballot_sync(mask, aye) != 0;
}

template <class Mask>
KILN_DEVICE int __all_sync(Mask mask, int aye) {
  return __ballot_sync(mask, aye == 0) == 0;
}

template <class Mask>
KILN_DEVICE int __uni_sync(Mask mask, int aye) {
  return __all_sync(mask, aye) == __any_sync(mask, aye);
}

template <class Mask, class T>
KILN_DEVICE kiln::dialect::Ballot<Mask> __match_any_sync(Mask mask, T value) {
  return static_cast<kiln::dialect::Ballot<Mask>>(kiln::dialect::lanes_with_equal(mask, value));
}

template <class Mask, class T>
KILN_DEVICE kiln::dialect::Ballot<Mask> __match_all_sync(Mask mask, T value, int* are_equal) {
  const auto peers = __match_any_sync(mask, value);
  *are_equal = peers == __ballot_sync(mask, 1);
  return *are_equal ? peers : 0;
}

#define KILN_REDUCE(name, result)                                                            \
  template <class Mask, class T>                                                             \
  KILN_DEVICE auto name(Mask mask, T value) {                                                \
    return kiln::dialect::reduce_lanes(mask, +value, [](auto a, auto b) { return result; }); \
  }
KILN_REDUCE(__reduce_add_sync, static_cast<decltype(a)>(a + 0U + b))
KILN_REDUCE(__reduce_min_sync, b < a ? b : a)
KILN_REDUCE(__reduce_max_sync, a < b ? b : a)
KILN_REDUCE(__reduce_and_sync, (a & b))
KILN_REDUCE(__reduce_or_sync, a | b)
KILN_REDUCE(__reduce_xor_sync, a ^ b)
#undef KILN_REDUCE

#if defined(KILN_HOST_WAVE_SIZE)

// HIP's forms have no mask, and span the wave's running lanes.
#define KILN_SHUFFLE(name, source)                                                   \
  template <class T>                                                                 \
  T name(T value, int argument, int width = warpSize, int line = __builtin_LINE()) { \
    using namespace kiln::dialect;                                                   \
    return read_lane({~0ULL, line}, value, source(argument, width));                 \
  }
KILN_SHUFFLE(__shfl, lane_at)
KILN_SHUFFLE(__shfl_up, lane_up)
KILN_SHUFFLE(__shfl_down, lane_down)
KILN_SHUFFLE(__shfl_xor, lane_xor)
#undef KILN_SHUFFLE

KILN_BUILTIN unsigned long long __ballot(int aye, int line = __builtin_LINE()) {
  return kiln::dialect::vote({~0ULL, line}, aye != 0);
}
KILN_BUILTIN int __any(int aye, int line = __builtin_LINE()) { return __ballot(aye, line) != 0; }
KILN_BUILTIN int __all(int aye, int line = __builtin_LINE()) { return __ballot(!aye, line) == 0; }
KILN_BUILTIN unsigned __lane_id() { return kiln::lane_index(); }

KILN_BUILTIN int __syncthreads_count(int aye, int line = __builtin_LINE()) {
  return kiln::host::block->barrier(kiln::host::block, line, aye != 0);
}
KILN_BUILTIN int __syncthreads_or(int aye, int line = __builtin_LINE()) {
  return __syncthreads_count(aye, line) != 0;
}
KILN_BUILTIN int __syncthreads_and(int aye, int line = __builtin_LINE()) {
  return __syncthreads_count(!aye, line) == 0;
}

#endif
