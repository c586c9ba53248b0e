// The reduce family's kernel for rows that are made of short runs, which lie side by side with
// those of other rows. The groups of a channels-last image are such: each pixel has a few channels
// of one group, and then a few of the next.
//
// Each place in a run counts as a column, and threads take bands of columns as in columns.h. So a
// pack is as wide as it can be, whatever the length of a run. A block takes a strip of whole runs,
// and its waves merge the accumulators of each run's columns through shared memory. Between sweeps
// the strip stays in shared memory, of one block or of a cluster.
#pragma once

#include <kiln/columns.h>

namespace kiln {

/// A held input. Each thread reads only what it wrote, so it needs no barrier.
template <class T, int Width, int Threads>
struct BandInShared {
  const T* slots;
  template <class Index>
  KILN_DEVICE BandPack<Pack<T, Width>> open(int slot, Index /*at*/) const {
    return {{load_aligned<Width>(slots + slot * (Threads * Width))}};
  }
};

/// Both a band and a run are made of whole pieces, of `Piece` columns. `run` counts pieces.
template <int Width, int Piece, class Config, class Index>
class Strip : public Band<Width, Config, Index> {
  static constexpr int threads = Config::threads;
  static constexpr int band_pieces = Width / Piece;

 public:
  KILN_DEVICE Strip(const Row<Config, Index>& row, const Extent<i32>& run)
      : Band<Width, Config, Index>(row), run_(run) {}

  /// An input's elements, which start to load now, and are kept. `shared` moves past what it takes.
  template <class View, class Layout>
  KILN_DEVICE auto hold(const Rows<View, Layout>& operand, u8*& shared, int slots) const {
    using T = decltype(operand.first[Index{0}]);
    const auto source = this->of(operand);
    T* kept = reinterpret_cast<T*>(shared) + threadIdx.x * Width;
    shared += sizeof(T) * Width * threads * slots;
    int slot = 0;
    for (Index at = this->first_; at < this->end_; at += this->lanes_, ++slot) {
      T* to = kept + slot * (threads * Width);
      if constexpr (copies_async<View, Width>) {
        native::start_copy_to_shared(
            to,
            &source.firsts.data[source.firsts.layout.offset(source.row) + source.along.offset(at)]);
      } else {
        store_aligned<Width>(to, source.open(slot, at).values[0]);
      }
    }
    return BandInShared<T, Width, threads>{kept};
  }

  /// An input that has one element for each column.
  template <class View, class T>
  KILN_DEVICE void read(const View& view, T (&elements)[Width]) const {
    const auto pack = view.template open<Width>(this->row_);
    KILN_UNROLL
    for (int which = 0; which < Width; ++which) elements[which] = pack.values[which];
  }

  template <class Visit, class... Operands>
  KILN_DEVICE void sweep(const Visit& visit, const Operands&... operands) const {
    if constexpr (Config::hold == Hold::shared) native::finish_copies_to_shared();
    Band<Width, Config, Index>::sweep(visit, operands...);
  }

  /// Gives each column the merged accumulators of its whole run, in a fixed order.
  template <class Reducer>
  KILN_DEVICE void combine(Reducer (&reducers)[Width]) const {
    const auto thread = static_cast<i32>(threadIdx.x);
    const i32 pieces = this->rows_per_block_ * band_pieces;
    const i32 runs = run_.divide(pieces);
    // By lane, and then by piece.
    Reducer* parts = static_cast<Reducer*>(all_parts());
    Reducer* totals = static_cast<Reducer*>(this->exchange());
    KILN_UNROLL
    for (int piece = 0; piece < band_pieces; ++piece)
      parts[thread * band_pieces + piece] = merged<Piece>(reducers + piece * Piece);
    __syncthreads();
    KILN_KEEP_ROLLED
    for (i32 run = thread / wave_size; run < runs; run += threads / wave_size) {
      Reducer total;
      KILN_KEEP_ROLLED
      for (i32 part = thread % wave_size; part < this->lanes_ * run_.size; part += wave_size)
        total.merge(parts[run * run_.size + part + run_.divide(part) * (pieces - run_.size)]);
      merge_in_wave<wave_size>(total);
      if (thread % wave_size == 0) totals[run] = total;
    }
    if constexpr (Config::cluster > 1) Config::merge(totals, runs);
    __syncthreads();
    // The compiler sees that a piece's columns are equal, and computes what follows once.
    KILN_UNROLL
    for (int which = 0; which < Width; ++which)
      reducers[which] = totals[run_.divide(piece_of(which))];
  }

  /// Only a run's first column writes its results.
  KILN_DEVICE Row<Config, Index> row(int which) const {
    const i32 piece = piece_of(which);
    Strip strip = *this;
    strip.live_ &= which % Piece == 0 && run_.divide(piece) * run_.size == piece;
    return static_cast<const Band<Width, Config, Index>&>(strip).row(which);
  }

 private:
  /// Counted through the strip.
  KILN_DEVICE i32 piece_of(int which) const {
    const i32 band = static_cast<i32>(threadIdx.x) - this->lane_ * this->rows_per_block_;
    return band * band_pieces + which / Piece;
  }

  template <int Count, class Reducer>
  KILN_DEVICE static Reducer merged(const Reducer* first) {
    if constexpr (Count == 1) {
      return *first;
    } else {
      Reducer total = merged<Count / 2>(first);
      total.merge(merged<Count / 2>(first + Count / 2));
      return total;
    }
  }

  KILN_DEVICE static void* all_parts() {
    static_assert(Width * Config::slot_bytes <= 96);  // As runtime/families/reduce counts on.
    __shared__ Words<threads * band_pieces * Config::slot_bytes> words;
    return &words;
  }

  Extent<i32> run_;
};

/// Calls `body(strip, held inputs...)` for each band of columns. `run` pieces make one row.
template <int Width, int Piece, class Config, class Index, class Body, class... Held>
KILN_DEVICE void strips(const Extent<i32>& run, const ReduceSpace<Index>& space, const Body& body,
                        const Held&... held) {
  reduce<Config>(space, [&](const Row<Config, Index>& row) KILN_INLINE {
    const Strip<Width, Piece, Config, Index> strip(row, run);
    [[maybe_unused]] u8* shared = sizeof...(Held) > 0 ? dynamic_shared<u8>() : nullptr;
    [[maybe_unused]] const auto slots =
        static_cast<int>((space.segment + space.lanes - 1) / space.lanes);
    body(strip, strip.hold(held, shared, slots)...);
  });
}

}  // namespace kiln
