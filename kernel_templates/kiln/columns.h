// The reduce family's kernel for columns of narrow elements, which single loads cannot fetch
// quickly enough.
//
// Each column is a row of the reduction. A thread takes a band of adjacent ones, loads an element
// of each as one pack, and has an accumulator for each in registers. The rest is as in reduce.h.
#pragma once

#include <kiln/reduce.h>

namespace kiln {

/// A pack that runs across rows. To a sweep, it is one element.
template <class Opened>
struct BandPack {
  Opened values[1];
  KILN_DEVICE friend void close(const BandPack& pack) { close(pack.values[0]); }
};

/// An operand: a view of each row's first element, and where a row's others are from there.
template <int Width, class View, class Layout, class Index>
struct BandOperand {
  View firsts;
  Layout along;
  Index row;

  KILN_DEVICE auto open(int /*slot*/, Index at) const {
    View view = firsts;
    view.data += along.offset(at);
    return BandPack<decltype(view.template open<Width>(row))>{{view.template open<Width>(row)}};
  }
};

/// One lane's part of `Width` adjacent rows, which its ReduceSpace counts as one.
template <int Width, class Config, class Index>
class Band : protected Row<Config, Index> {
 public:
  KILN_DEVICE explicit Band(const Row<Config, Index>& row) : Row<Config, Index>(row) {
    this->row_ *= Width;
  }

  template <class View, class Layout>
  KILN_DEVICE BandOperand<Width, View, Layout, Index> of(const Rows<View, Layout>& operand) const {
    return {operand.first, operand.starts, this->row_};
  }

  /// Calls `visit(which row, index, elements...)`.
  template <class Visit, class... Operands>
  KILN_DEVICE void sweep(const Visit& visit, const Operands&... operands) const {
    Row<Config, Index>::sweep(
        [&](Index at, auto&&... packs) KILN_INLINE {
          KILN_UNROLL
          for (int which = 0; which < Width; ++which) visit(which, at, packs.values[which]...);
        },
        operands...);
  }

  template <class Reducer>
  KILN_DEVICE void combine(Reducer (&reducers)[Width]) const {
    KILN_UNROLL
    for (Reducer& reducer : reducers) Row<Config, Index>::combine(reducer);
  }

  KILN_DEVICE Row<Config, Index> row(int which) const {
    Band moved = *this;
    moved.row_ += which;
    return moved;
  }
};

/// Calls `body(band)` for each band of rows.
template <int Width, class Config, class Index, class Body>
KILN_DEVICE void columns(const ReduceSpace<Index>& space, const Body& body) {
  reduce<Config>(space, [&](const Row<Config, Index>& row)
                            KILN_INLINE { body(Band<Width, Config, Index>(row)); });
}

}  // namespace kiln
