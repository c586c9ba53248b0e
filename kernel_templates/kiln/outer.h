// The reduce family's kernel for short rows whose inputs are all broadcast, as in pairwise
// distances. Such a problem has far more work than bytes, as a matrix product does.
//
// A thread takes a band of whole rows, along an axis that some inputs do not move along, and loads
// those once for the band. Adjacent threads take rows whose results are adjacent. They share
// nothing.
#pragma once

#include <kiln/grid.h>
#include <kiln/reduce.h>

namespace kiln {

/// An input: its rows, and how far it moves from one row of a band to the next.
template <class AllRows, class Index>
struct OuterRows {
  AllRows rows;
  Index step;
};

template <class Index>
struct OuterSpace {
  Index threads, length;
  /// A band runs down one axis. `across` rows lie inside that axis, which has `down` indices.
  Extent<Index> across, bands;
  Index down;
};

/// `Rows_` rows of one thread, which it sweeps in packs of `Width`.
template <int Rows_, int Width, class Index>
class OuterBand {
 public:
  /// What a body may do with one of them, outside a sweep.
  struct One {
    Index row;
    bool is_own;

    template <class View>
    KILN_DEVICE auto read(const View& view) const {
      return view[row];
    }
    template <class View, class T>
    KILN_DEVICE void write(const View& view, const T& value) const {
      if (is_own) view[row] = value;
    }
  };

  /// The last band moves back to end with its axis, and leaves the first rows to the one before.
  KILN_DEVICE OuterBand(const OuterSpace<Index>& space, Index thread) : space_(space) {
    const Index of_all = space.across.divide(thread);
    const Index plane = space.bands.divide(of_all);
    const Index wanted = (of_all - plane * space.bands.size) * Rows_;
    const Index start = least(wanted, space.down - Rows_);
    borrowed_ = space.down % Rows_ == 0 ? 0 : static_cast<int>(wanted - start);
    first_ = (plane * space.down + start - of_all) * space.across.size + thread;
  }

  template <class View, class Layout>
  KILN_DEVICE OuterRows<View, Index> of(const OuterRows<Rows<View, Layout>, Index>& input) const {
    View view = input.rows.first;
    view.data += input.rows.starts.offset(first_);
    return {view, input.step};
  }

  /// Calls `visit(which row, index, elements...)`. Where a step is 0, the compiler merges the
  /// loads.
  template <class Visit, class... Inputs>
  KILN_DEVICE void sweep(const Visit& visit, const Inputs&... inputs) const {
    KILN_KEEP_ROLLED
    for (Index at = 0; at < space_.length; at += Width) {
      KILN_UNROLL
      for (int which = 0; which < Rows_; ++which) {
        [&](const auto&... packs) KILN_INLINE {
          KILN_UNROLL
          for (int i = 0; i < Width; ++i) visit(which, at + i, packs.values[i]...);
        }(open(inputs, which, at)...);
      }
    }
  }

  /// Each row has one lane.
  template <class Reducers>
  KILN_DEVICE void combine(Reducers& /*reducers*/) const {}

  KILN_DEVICE One row(int which) const {
    return {first_ + which * space_.across.size, which >= borrowed_};
  }

 private:
  template <class View>
  KILN_DEVICE static auto open(const OuterRows<View, Index>& input, int which, Index at) {
    View view = input.rows;
    view.data += which * input.step;
    return view.template open<Width>(at);
  }

  OuterSpace<Index> space_;
  Index first_;
  int borrowed_;
};

/// Calls `body(band)` for each band.
template <int Threads, int Rows_, int Width, class Index, class Body>
KILN_DEVICE void outer(const OuterSpace<Index>& space, const Body& body) {
  each_block((space.threads - 1) / Threads + 1, [&](Index block) KILN_INLINE {
    const Index thread = block * Threads + static_cast<Index>(threadIdx.x);
    if (thread < space.threads) body(OuterBand<Rows_, Width, Index>(space, thread));
  });
}

}  // namespace kiln
