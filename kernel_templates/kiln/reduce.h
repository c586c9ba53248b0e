// The reduce family. A problem is rows of one length, and a row is divided among some threads of a
// block: its lanes. Each lane accumulates its own packs of the row in registers. The lanes then
// merge their accumulators in a fixed order, in registers within a wave and through shared memory
// between waves. A long row may be split among blocks, whose accumulators a second kernel merges.
//
// A kernel's body is its expression, a sweep at a time: sweep() visits a lane's elements, combine()
// merges the accumulators, and a later sweep may use the result. Between sweeps a lane keeps its
// elements in registers or in shared memory. If they fit in neither, it reads them again. Where the
// target has clusters, the blocks of one can hold a row between them: see clustered.h.
#pragma once

#include <kiln/arguments.h>
#include <kiln/platform/wave.h>
#include <kiln/reducers.h>
#include <kiln/view.h>

namespace kiln {

/// Where a row stays between sweeps. With `nowhere`, each sweep reads it from memory.
enum class Hold { nowhere, registers, shared };

/// An operand: a view of its first row, and where the others start.
template <class View, class Layout>
struct Rows {
  View first;
  Layout starts;
};

/// A gathered or joined input, whose rows differ by more than where they start. The view's index
/// counts through all the rows. With `Packed`, each row is made of whole packs of the view; without
/// it, elements are loaded one at a time.
template <bool Packed, class View>
struct FlatRows {
  View all;

  /// The row that begins at the index `start`.
  template <class Index>
  struct One {
    View all;
    Index start;

    KILN_DEVICE auto operator[](Index at) const { return all[start + at]; }
    template <int Width>
    KILN_DEVICE auto open(Index at) const {
      if constexpr (Packed) {
        return all.template open<Width>(start + at);
      } else {
        return make_pack<Width>([&](int i) KILN_INLINE { return all[start + at + i]; });
      }
    }
  };
};

/// Whether a view's packs can go to shared memory without passing through registers.
template <class View, int Width>
constexpr bool copies_async = false;
template <class T, class Layout, int Width>
constexpr bool copies_async<Input<T, Access::aligned, Layout>, Width> =
    native::copies_bypass_registers && sizeof(T) * Width == 16;

template <class... Types>
KILN_DEVICE constexpr int largest_size() {
  int largest = 1;
  ((largest = int{sizeof(Types)} > largest ? int{sizeof(Types)} : largest), ...);
  return largest;
}

/// What a kernel is compiled for. `Reducers` are all that it combines.
template <int Threads_, int Lanes_, int Width_, int Count_, int Repeat_, Hold Hold_, bool Ragged_,
          class... Reducers>
struct ReduceConfig {
  static_assert(Threads_ % wave_size == 0, "every lane of a wave takes part in a merge");

  static constexpr int threads = Threads_;
  /// A row's lanes are this many adjacent threads. With 0, adjacent threads take adjacent rows
  /// instead, as suits the columns of a matrix, and the lanes are counted at run time.
  static constexpr int lanes = Lanes_;
  /// A thread loads `count` packs of `width` elements at a time, from each of `repeat` rows.
  static constexpr int width = Width_;
  static constexpr int count = Count_;
  static constexpr int repeat = Repeat_;
  static constexpr Hold hold = Hold_;
  /// Whether a row may have elements before its first whole pack, or after its last.
  static constexpr bool ragged = Ragged_;
  /// The blocks that hold one row between them.
  static constexpr int cluster = 1;

  /// Lanes exchange accumulators through shared memory, a slot for each thread or for each wave.
  /// The reducers take turns at one array, so its size does not grow with their number.
  static constexpr int slot_bytes = largest_size<Reducers...>();
  static constexpr int exchange_bytes = slot_bytes * (lanes == 0 ? threads : threads / wave_size);
  // What runtime/families/reduce/configs.cpp counts on.
  static_assert(slot_bytes <= 24);
  static_assert(exchange_bytes <= (hold == Hold::shared ? 12 << 10 : most_static_shared_bytes));
};

template <class Index>
struct ReduceSpace {
  Index rows;
  Index length;
  /// Row `r` has its first pack at `-r * skew`, modulo the width. That aligns the packs of a dense
  /// operand at any length, and depends on no address, so the order of accumulation does not
  /// either.
  Index skew;
  /// The elements that one block takes from a row. blockIdx.y says which.
  Index segment;
  /// The rows that a block works on at once, and the lanes of each.
  Extent<i32> rows_per_block;
  i32 lanes;
};

/// An operand that each sweep takes from memory.
template <class View, int Width>
struct Streamed {
  View view;
  template <class Index>
  KILN_DEVICE auto open(int /*slot*/, Index at) const {
    return view.template open<Width>(at);
  }
  template <class Index>
  KILN_DEVICE decltype(auto) edge(int /*end*/, Index at) const {
    return view[at];
  }
};

/// A held input's elements before its first pack and after its last. With `Kept`, a lane has at
/// most one of each.
template <class View, class T, bool Kept>
struct Edges {
  View view;
  T kept[2];
  template <class Index>
  KILN_DEVICE T edge(int end, Index at) const {
    return Kept ? kept[end] : view[at];
  }
};

/// A held input whose packs are in registers.
template <class AnyEdges, class Packs>
struct InRegisters : AnyEdges {
  Packs packs;
  template <class Index>
  KILN_DEVICE auto open(int slot, Index /*at*/) const {
    return packs.values[slot];
  }
};

/// The same in shared memory. Each thread reads only what it wrote, so it needs no barrier.
template <class AnyEdges, class T, int Width, int Threads>
struct InShared : AnyEdges {
  const T* slots;
  template <class Index>
  KILN_DEVICE auto open(int slot, Index /*at*/) const {
    return load_aligned<Width>(slots + slot * (Threads * Width));
  }
};

/// One lane's part of one row.
template <class Config, class Index>
class Row {
  static constexpr int width = Config::width;
  static constexpr int count = Config::count;

 public:
  KILN_DEVICE Row(const ReduceSpace<Index>& space, Index first_row) {
    const u32 thread = threadIdx.x;
    lanes_ = Config::lanes > 0 ? Config::lanes : space.lanes;
    rows_per_block_ = space.rows_per_block.size;
    if constexpr (Config::lanes > 0) {
      lane_ = thread % Config::lanes;
      row_ = first_row + static_cast<i32>(thread / Config::lanes);
    } else {
      lane_ = space.rows_per_block.divide(thread);
      row_ = first_row + (static_cast<i32>(thread) - lane_ * rows_per_block_);
    }
    // An idle thread has no elements, but must still reach the barriers.
    live_ = row_ < space.rows && lane_ < lanes_;
    if (!live_) row_ = 0;
    length_ = live_ ? space.length : 0;
    head_ = Config::ragged && live_ ? -(row_ % width * space.skew) & (width - 1) : 0;
    tail_ = head_ + ((length_ - head_) & -Index{width});
    constexpr bool is_split = Config::hold == Hold::nowhere || Config::cluster > 1;
    const Index begin = is_split ? head_ + static_cast<Index>(blockIdx.y) * space.segment : head_;
    first_ = begin + lane_ * width;
    end_ = is_split && space.segment < tail_ - begin ? begin + space.segment : tail_;
  }

  /// An operand's elements in this row, to be read or written by a sweep.
  template <class View, class Layout>
  KILN_DEVICE Streamed<View, width> of(const Rows<View, Layout>& rows) const {
    View view = rows.first;
    view.data += rows.starts.offset(row_);
    return {view};
  }
  template <bool Packed, class View>
  KILN_DEVICE auto of(const FlatRows<Packed, View>& rows) const {
    using One = typename FlatRows<Packed, View>::template One<Index>;
    return Streamed<One, width>{{rows.all, row_ * length_}};
  }

  /// The same for an input, loaded now and kept. `shared` moves past what it takes.
  template <class AnyRows>
  KILN_DEVICE auto hold(const AnyRows& rows, u8*& shared, int slots) const {
    const auto source = of(rows);
    using View = decltype(source.view);
    using T = decltype(source.view[Index{0}]);
    constexpr bool keeps_edges = Config::ragged && Config::lanes >= width;
    Edges<View, T, keeps_edges> edges{source.view, {}};
    if constexpr (keeps_edges) {
      edges.kept[0] = source.view[lane_ < head_ ? lane_ : 0];
      edges.kept[1] = source.view[tail_ + lane_ < length_ ? tail_ + lane_ : 0];
    }
    if constexpr (Config::hold == Hold::registers) {
      return InRegisters<decltype(edges), Pack<Pack<T, width>, count>>{
          edges, fetch<true>(source, 0, first_)};
    } else {
      T* kept = reinterpret_cast<T*>(shared) + threadIdx.x * width;
      shared += sizeof(T) * width * Config::threads * slots;
      if constexpr (copies_async<View, width>) {
        for (int slot = 0; index_of(slot, first_) < end_; ++slot) {
          native::start_copy_to_shared(
              kept + slot * (Config::threads * width),
              source.view.data + source.view.layout.offset(index_of(slot, first_)));
        }
      } else {
        copy_through_registers(kept, source);
      }
      return InShared<decltype(edges), T, width, Config::threads>{edges, kept};
    }
  }

  /// Calls `visit(index, elements...)` for each of this thread's indices, in rising order.
  template <class Visit, class... Operands>
  KILN_DEVICE void sweep(const Visit& visit, const Operands&... operands) const {
    if constexpr (Config::ragged) visit_edge(visit, 0, 0, head_, operands...);
    int slot = 0;
    Index at = first_;
    if constexpr (Config::hold != Hold::registers) {
      KILN_KEEP_ROLLED
      for (; index_of(count - 1, at) < end_; slot += count, at = index_of(count, at)) {
        visit_batch<false>(visit, at, fetch<false>(operands, slot, at)...);
      }
    }
    if (Config::hold == Hold::registers || (count > 1 && at < end_))
      visit_batch<true>(visit, at, fetch<true>(operands, slot, at)...);
    if constexpr (Config::ragged) visit_edge(visit, 1, tail_, length_, operands...);
  }

  /// Merges the lanes' accumulators, in a fixed order, and gives every lane the same result.
  template <class Reducer>
  KILN_DEVICE void combine(Reducer& reducer) const {
    static_assert(sizeof(Reducer) <= Config::slot_bytes);
    if constexpr (Config::lanes == 0) {
      combine_across(reducer);
    } else if constexpr (Config::lanes > 1) {
      merge_in_wave<(Config::lanes < wave_size ? Config::lanes : wave_size)>(reducer);
      if constexpr (Config::lanes > wave_size) {
        constexpr int waves = Config::lanes / wave_size;
        Reducer* parts = static_cast<Reducer*>(exchange()) + threadIdx.x / Config::lanes * waves;
        if (lane_ % wave_size == 0) parts[lane_ / wave_size] = reducer;
        __syncthreads();
        reducer = parts[lane_ % waves];
        __syncthreads();
        merge_in_wave<waves>(reducer);
      }
    }
    if constexpr (Config::cluster > 1) {
      static_assert(Config::lanes == Config::threads, "a cluster has one row");
      Reducer* total = static_cast<Reducer*>(exchange());
      if (lane_ == 0) *total = reducer;
      Config::merge(total, 1);
      __syncthreads();
      reducer = *total;
      __syncthreads();
    }
  }

  /// An input that has one element for each row.
  template <class View>
  KILN_DEVICE auto read(const View& view) const {
    return view[row_];
  }

  /// Writes one element for the row. The blocks of a split row write theirs `stride` apart.
  template <class View, class T>
  KILN_DEVICE void write(const View& view, const T& value, Index stride = 0) const {
    if (Config::cluster > 1 && blockIdx.y != 0) return;
    if (live_ && lane_ == 0) (&view[row_])[static_cast<Index>(blockIdx.y) * stride] = value;
  }

 protected:
  /// The shared memory for merging accumulators. Each use ends with a barrier, which frees it.
  KILN_DEVICE static void* exchange() {
    __shared__ u64 words[(Config::exchange_bytes + 7) / 8];
    return words;
  }

  Index row_;
  Index length_;
  /// The row's whole packs lie from `head_` to `tail_`, and this thread's from `first_` to `end_`.
  Index head_, tail_, first_, end_;
  i32 lane_, lanes_, rows_per_block_;
  bool live_;

 private:
  KILN_DEVICE Index index_of(int slot, Index from) const { return from + slot * (lanes_ * width); }

  /// All of a batch's loads come before any use, so that they are in flight together.
  template <bool Guarded, class Operand>
  KILN_DEVICE auto fetch(const Operand& operand, int slot, Index at) const {
    return make_pack<count>([&](int k) KILN_INLINE {
      // Past the end, it opens the row's first pack, since a branch would hold up the next load.
      const bool exists = !Guarded || index_of(k, at) < end_;
      return operand.open(exists || Config::hold == Hold::registers ? slot + k : 0,
                          exists ? index_of(k, at) : head_);
    });
  }

  template <class T, class Source>
  KILN_DEVICE void copy_through_registers(T* kept, const Source& source) const {
    for (int slot = 0; index_of(slot, first_) < end_; slot += count) {
      const Index at = index_of(slot, first_);
      const auto batch = fetch<true>(source, slot, at);
      KILN_UNROLL
      for (int k = 0; k < count; ++k) {
        if (index_of(k, at) < end_)
          store_aligned<width>(kept + (slot + k) * (Config::threads * width), batch.values[k]);
      }
    }
  }

  template <class Visit, class... Operands>
  KILN_DEVICE void visit_edge(const Visit& visit, int end, Index from, Index to,
                              const Operands&... operands) const {
    if (blockIdx.y != 0) return;
    KILN_KEEP_ROLLED
    for (Index i = from + lane_; i < to; i += lanes_) visit(i, operands.edge(end, i)...);
  }

  template <bool Guarded, class Visit, class... Batches>
  KILN_DEVICE void visit_batch(const Visit& visit, Index at, Batches&&... batches) const {
    if constexpr (Config::hold == Hold::nowhere) native::scheduling_barrier();
    KILN_UNROLL
    for (int k = 0; k < count; ++k) {
      if (Guarded && index_of(k, at) >= end_) continue;
      KILN_UNROLL
      for (int i = 0; i < width; ++i) visit(index_of(k, at) + i, batches.values[k].values[i]...);
      (close(batches.values[k]), ...);
    }
  }

  template <class Reducer>
  KILN_DEVICE void combine_across(Reducer& reducer) const {
    if (lanes_ == 1) return;
    Reducer* own = static_cast<Reducer*>(exchange()) + threadIdx.x;
    *own = reducer;
    for (int left = lanes_; left > 1; left = (left + 1) / 2) {
      __syncthreads();
      if (lane_ < left / 2) own->merge(own[(left + 1) / 2 * rows_per_block_]);
    }
    __syncthreads();
    reducer = own[-lane_ * rows_per_block_];
    __syncthreads();
  }
};

/// Takes `Repeat` rows. It loads on the way into the recursion and computes on the way out, so that
/// all their loads are in flight together.
template <class Config, int Repeat, class Index, class Body, class... Held>
KILN_DEVICE void reduce_rows(const ReduceSpace<Index>& space, Index first_row, const Body& body,
                             const Held&... held) {
  const Row<Config, Index> row(space, first_row);
  [[maybe_unused]] u8* shared = Config::hold == Hold::shared ? dynamic_shared<u8>() : nullptr;
  const Index own = Config::cluster > 1 ? space.segment : space.length;
  [[maybe_unused]] const auto slots =
      static_cast<int>((own / Config::width + space.lanes - 1) / space.lanes);
  [&](const auto&... operands) KILN_INLINE {
    if constexpr (Repeat > 1)
      reduce_rows<Config, Repeat - 1>(space, first_row + space.rows_per_block.size, body, held...);
    if constexpr (Config::hold == Hold::shared) native::finish_copies_to_shared();
    body(row, operands...);
  }(row.hold(held, shared, slots)...);
}

/// Calls `body(row, held inputs...)` for each row.
template <class Config, class Index, class Body, class... Held>
KILN_DEVICE void reduce(const ReduceSpace<Index>& space, const Body& body, const Held&... held) {
  if constexpr (Config::cluster > 1) Config::open();
  const Index step = space.rows_per_block.size * Config::repeat;
  Index first_row = static_cast<Index>(blockIdx.x) * step;
  do {
    reduce_rows<Config, Config::repeat>(space, first_row, body, held...);
    // Only a problem with 64-bit indices can have more blocks than a grid holds.
  } while (sizeof(Index) == 8 && (first_row += static_cast<Index>(gridDim.x) * step) < space.rows);
}

}  // namespace kiln
