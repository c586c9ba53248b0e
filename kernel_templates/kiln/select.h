// The select family: the k keys of each row that a stable sort would put first.
//
// A block takes one segment of a row. A key and its position make an entry, and no two entries are
// equal, so the result does not depend on the order in which threads meet them. A radix select
// finds the bound that k entries are within: it counts one byte of them at a time, from the
// highest, and goes on among those that share the k-th one's. There are two kernels:
//
// - select_sorted reads its segment once. The entries within the bound so far go to a pool in
//   shared memory. When that fills, it is cut down to about k, which tightens the bound. At the end
//   the pool is sorted.
// - select_unsorted is for a k that no pool can hold. It reads its segment for each byte, and
//   once more to write the chosen keys in the order that they had.
//
// Where a row has several segments, the same kernel then selects among their results.
#pragma once

#include <kiln/sort.h>

namespace kiln {

/// The lesser of two is the one that goes first.
template <class Rank>
struct alignas(8) Entry {
  Rank rank;
  u32 position;

  KILN_DEVICE static Entry last() { return {~Rank{0}, ~u32{0}}; }
  KILN_DEVICE bool operator<(const Entry& other) const {
    if constexpr (sizeof(Rank) == 4)
      return (u64{rank} << 32 | position) < (u64{other.rank} << 32 | other.position);
    return rank < other.rank || (rank == other.rank && position < other.position);
  }
};

/// A block's keys. A thread loads `Count` of them at a time, in aligned packs.
template <int Threads, class Keys, int Count>
class Segment {
  using Bits = typename Keys::Bits;
  static constexpr int width = 16 / sizeof(Bits);
  static constexpr int packs = Count / width;

 public:
  using Item = Entry<typename Keys::Rank>;
  static constexpr int rank_bits = 8 * sizeof(Bits);

  KILN_DEVICE Segment(const Bits* keys, i32 length) : keys_(keys), length_(length) {
    const auto unaligned = static_cast<i32>((0 - reinterpret_cast<u64>(keys)) % 16 / sizeof(Bits));
    head_ = unaligned < length ? unaligned : length;
    tail_ = head_ + (length - head_) / width * width;
  }

  KILN_DEVICE i32 length() const { return length_; }
  KILN_DEVICE Bits operator[](u32 position) const { return keys_[position]; }
  KILN_DEVICE static Item entry(Bits key, i32 position) {
    return {static_cast<Bits>(Keys::of(key)), static_cast<u32>(position)};
  }

  /// Calls `visit(entry)` for each, in some thread. The whole block calls `between()` between one
  /// batch and the next, whose loads are then already in flight.
  template <class Visit, class Between>
  KILN_DEVICE void stream(const Visit& visit, const Between& between) const {
    const auto thread = static_cast<i32>(threadIdx.x);
    auto next = load(head_);
    const i32 edge = thread < head_ ? thread : thread - head_ + tail_;
    if (edge < length_) visit(entry(keys_[edge], edge));
    KILN_KEEP_ROLLED
    for (i32 first = head_; first < tail_; first += Threads * Count) {
      if (first != head_) between();
      const auto batch = next;
      next = load(first + Threads * Count);
      KILN_UNROLL
      for (int k = 0; k < packs; ++k) {
        if (place(first, k) >= tail_) continue;
        KILN_UNROLL
        for (int i = 0; i < width; ++i)
          visit(entry(bit_cast<Pack<Bits, width>>(batch.values[k]).values[i], place(first, k) + i));
      }
    }
  }

 private:
  KILN_DEVICE static i32 place(i32 first, int k) {
    return first + (k * Threads + static_cast<i32>(threadIdx.x)) * width;
  }

  KILN_DEVICE Pack<Words<16>, packs> load(i32 first) const {
    return make_pack<packs>([&](int k) KILN_INLINE {
      Words<16> words{};
      if (place(first, k) < tail_) words = native::load_whole<Words<16>>(keys_ + place(first, k));
      return words;
    });
  }

  const Bits* keys_;
  i32 length_;
  /// The whole packs lie between these.
  i32 head_, tail_;
};

/// How many entries have each value of one byte. The counts are 0 between uses.
template <int Threads>
class Histogram {
 public:
  /// One of the values, and how many entries have a lesser one, and it or a lesser.
  struct Bin {
    u32 digit, before, through;
  };

  /// A barrier must follow.
  KILN_DEVICE static void clear() {
    for (u32 digit = threadIdx.x; digit < digit_values; digit += Threads) counts()[digit] = 0;
  }

  KILN_DEVICE static void add(u32 digit) { atomicAdd(counts() + digit, 1U); }

  /// The bin of the entry that is `nth` in order, from 1. The whole block must call it.
  KILN_DEVICE static Bin find(u32 nth) {
    constexpr int each = digit_values / wave_size;
    __shared__ Bin found;
    __syncthreads();
    if (threadIdx.x < wave_size) {
      u32* own = counts() + threadIdx.x * each;
      const auto sizes = load_aligned<each>(own);
      store_aligned<each>(own, Pack<u32, each>{});
      u32 before = 0;
      u32 total = 0;
      KILN_UNROLL
      for (const u32 size : sizes.values) before += size;
      scan_in_wave<wave_size>(before, total, [](u32 a, u32 b) KILN_INLINE { return a + b; });
      KILN_UNROLL
      for (int i = 0; i < each; ++i) {
        const u32 through = before + sizes.values[i];
        if (before < nth && nth <= through) found = {threadIdx.x * each + i, before, through};
        before = through;
      }
    }
    __syncthreads();
    return found;
  }

 private:
  KILN_DEVICE static u32* counts() {
    __shared__ Words<4 * digit_values> all;
    return all.values;
  }
};

/// A bound that from `least` to `most` entries are within. `each(visit)` goes over more than `most`
/// of a segment's entries.
template <int Threads, class AnySegment, class Each>
KILN_DEVICE auto radix_select(const AnySegment& segment, u32 least, u32 most, const Each& each) {
  using Item = typename AnySegment::Item;
  Item bound = Item::last();
  u32 before = 0;
  // Settles the bytes of one field, until few enough entries are left. The rest stay all ones.
  const auto narrow = [&](auto& limit, int bits, const auto& field, const auto& competes)
                          KILN_INLINE {
                            decltype(+limit) prefix = 0;
                            KILN_KEEP_ROLLED
                            for (int shift = bits - 8; shift >= 0; shift -= 8) {
                              each([&](const Item& entry) KILN_INLINE {
                                const auto digit = (field(entry) ^ prefix) >> shift;
                                if (digit < digit_values && competes(entry))
                                  Histogram<Threads>::add(static_cast<u32>(digit));
                              });
                              const auto bin = Histogram<Threads>::find(least - before);
                              prefix |= decltype(prefix){bin.digit} << shift;
                              limit = prefix | ((decltype(prefix){1} << shift) - 1);
                              if (before + bin.through <= most) return true;
                              before += bin.before;
                            }
                            return false;
                          };
  const auto rank = [](const Item& entry) KILN_INLINE { return entry.rank; };
  const auto position = [](const Item& entry) KILN_INLINE { return entry.position; };
  const auto ties = [&](const Item& entry) KILN_INLINE { return entry.rank == bound.rank; };
  if (!narrow(bound.rank, AnySegment::rank_bits, rank, [](const Item&) { return true; })) {
    const i32 length = segment.length();
    narrow(bound.position, length <= 1 << 8 ? 8 : length <= 1 << 16 ? 16 : 32, position, ties);
  }
  return bound;
}

/// The entries of a segment that may yet be among its first, in dynamic shared memory and in no
/// order. The whole block must make each call but offer().
template <int Threads, class AnySegment>
class Pool {
  using Item = typename AnySegment::Item;

 public:
  KILN_DEVICE explicit Pool(const AnySegment& segment) : segment_(segment) {
    if (threadIdx.x == 0) size() = 0;
    Histogram<Threads>::clear();
    __syncthreads();
  }

  KILN_DEVICE const Item& operator[](u32 place) const { return entries()[place]; }

  KILN_DEVICE void offer(const Item& entry) const {
    if (!(bound_ < entry)) entries()[atomicAdd(&size(), 1U)] = entry;
  }

  /// If it has more than `limit` entries, keeps the first `least` to `most`.
  KILN_DEVICE void cut(u32 limit, u32 least, u32 most) {
    const u32 count = settled_size();
    if (count <= limit) return;
    if (threadIdx.x == 0) size() = 0;
    bound_ = radix_select<Threads>(segment_, least, most, [&](const auto& visit) KILN_INLINE {
      for (u32 place = threadIdx.x; place < count; place += Threads) visit(entries()[place]);
    });
    // Each is offered again. A survivor can land only on an entry that has been read.
    constexpr int batch = 4;
    KILN_KEEP_ROLLED
    for (u32 first = 0; first < count; first += Threads * batch) {
      const auto place = [&](int k) KILN_INLINE { return first + k * Threads + threadIdx.x; };
      const auto read = make_pack<batch>(
          [&](int k) KILN_INLINE { return entries()[place(k) < count ? place(k) : first]; });
      __syncthreads();
      KILN_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (place(k) < count) offer(read.values[k]);
      }
    }
  }

  /// A bitonic sort. `room` is a power of two, and it has no more entries than that.
  KILN_DEVICE void sort(u32 room) const {
    for (u32 place = settled_size() + threadIdx.x; place < room; place += Threads)
      entries()[place] = Item::last();
    __syncthreads();
    KILN_KEEP_ROLLED
    for (u32 run = 2; run <= room; run *= 2) {
      KILN_KEEP_ROLLED
      for (u32 gap = run / 2; gap > 0; gap /= 2) {
        for (u32 pair = threadIdx.x; pair < room / 2; pair += Threads) {
          const u32 low = 2 * pair - (pair & (gap - 1));
          const Item a = entries()[low];
          const Item b = entries()[low + gap];
          if ((b < a) != ((low & run) == 0)) continue;
          entries()[low] = b;
          entries()[low + gap] = a;
        }
        __syncthreads();
      }
    }
  }

 private:
  KILN_DEVICE static Item* entries() { return dynamic_shared<Item>(); }
  KILN_DEVICE static u32& size() {
    __shared__ u32 count;
    return count;
  }

  /// The same in every thread, once all the offers so far have been made.
  KILN_DEVICE static u32 settled_size() {
    __syncthreads();
    const u32 count = size();
    __syncthreads();
    return count;
  }

  const AnySegment& segment_;
  Item bound_ = Item::last();
};

/// One round of selection. Each row is cut into segments, of which the first `longer` have one key
/// more than `shortest`, and each segment gives `k` results.
template <int Threads, class Keys, int Count, class Index>
struct SelectRound {
  Index blocks;
  Extent<Index> segments;
  Index shortest;
  Index longer;
  i32 k;

  /// Calls `work(segment, write)`, where `write(place, position)` makes the segment's key at that
  /// position one of its results. Only a later round's input has positions.
  template <class In, class Out, class Work>
  KILN_DEVICE void each_segment(const In& in, const Out& out, const Work& work) const {
    each_block(blocks, [&](Index block) KILN_INLINE {
      const Index row = segments.divide(block);
      const Index number = block - row * segments.size;
      const Index in_row = number * shortest + (number < longer ? number : longer);
      const Index first = row * (segments.size * shortest + longer) + in_row;
      const Segment<Threads, Keys, Count> segment(
          in.keys + first, static_cast<i32>(shortest) + (number < longer ? 1 : 0));
      work(segment, [&](i32 place, i32 position) KILN_INLINE {
        out.keys[block * k + place] = segment[position];
        if constexpr (In::has_positions) {
          out.positions[block * k + place] = in.positions[first + position];
        } else {
          out.positions[block * k + place] = in_row + position;
        }
      });
    });
  }
};

/// The pool is cut when it has more than `limit` entries, and has space for a batch beyond that.
/// `room` is the power of two that is sorted.
template <int Threads, class Keys, int Count, class Index, class In, class Out>
KILN_DEVICE void select_sorted(const SelectRound<Threads, Keys, Count, Index>& round, const In& in,
                               const Out& out, i32 room, i32 limit) {
  round.each_segment(in, out, [&](const auto& segment, const auto& write) KILN_INLINE {
    Pool<Threads, Segment<Threads, Keys, Count>> pool(segment);
    // A loose cut takes fewer passes.
    segment.stream([&](const auto& entry) KILN_INLINE { pool.offer(entry); },
                   [&]() KILN_INLINE { pool.cut(limit, round.k, room + room / 4); });
    pool.cut(room, round.k, room);
    pool.sort(room);
    for (i32 place = threadIdx.x; place < round.k; place += Threads)
      write(place, pool[place].position);
  });
}

template <int Threads, class Keys, int Count, class Index, class In, class Out>
KILN_DEVICE void select_unsorted(const SelectRound<Threads, Keys, Count, Index>& round,
                                 const In& in, const Out& out) {
  round.each_segment(in, out, [&](const auto& segment, const auto& write) KILN_INLINE {
    Histogram<Threads>::clear();
    __syncthreads();
    const auto bound =
        radix_select<Threads>(segment, round.k, round.k,
                              [&](const auto& visit) KILN_INLINE { segment.stream(visit, [] {}); });
    constexpr int batch = 8;
    i32 written = 0;
    KILN_KEEP_ROLLED
    for (i32 first = 0; first < segment.length(); first += Threads * batch) {
      const auto position = [&](int k)
                                KILN_INLINE { return first + place_of_pack<Threads, batch>(k); };
      const auto chosen = make_pack<batch>([&](int k) KILN_INLINE {
        const bool exists = position(k) < segment.length();
        const auto entry = segment.entry(segment[exists ? position(k) : 0], position(k));
        return exists && !(bound < entry) ? 1 : 0;
      });
      auto places = chosen;
      const i32 count = scan_lanes<Threads, Threads>(places.values);
      KILN_UNROLL
      for (int k = 0; k < batch; ++k) {
        if (chosen.values[k] != 0) write(written + places.values[k], position(k));
      }
      written += count;
    }
  });
}

}  // namespace kiln
