// An output whose elements each move along one axis, by as much as the expression says. That is how
// a slice is written at a place that only the device knows, and how values are scattered.
#pragma once

#include <kiln/view.h>

namespace kiln {

template <class T>
struct Shifted {
  T value;
  /// The smallest there is for an element that is not to be written.
  i64 shift;
};

/// Its packs are adjacent and aligned, wherever they move to. The space is a whole number of them.
template <class T, class Layout, class Index>
struct ShiftedOutput {
  Output<T, Layout> unshifted;
  Index stride;

  template <int Width>
  struct Fragment : Pack<Shifted<T>, Width> {
    T* data;
    Index offset;
    Index stride;

    /// The compiler can usually tell that a pack moves as one.
    KILN_DEVICE friend void close(const Fragment& fragment) {
      const Shifted<T>* elements = fragment.values;
      bool as_one = true;
      KILN_UNROLL
      for (int i = 1; i < Width; ++i) as_one &= elements[i].shift == elements[0].shift;
      if (as_one)
        return fragment.put(0, make_pack<Width>([&](int i) { return elements[i].value; }));
      KILN_UNROLL
      for (int i = 0; i < Width; ++i) fragment.put(i, Pack<T, 1>{{elements[i].value}});
    }

    template <int Count>
    KILN_DEVICE void put(int first, const Pack<T, Count>& pack) const {
      const i64 shift = this->values[first].shift;
      if (shift != smallest_integer<i64>)
        store_aligned<Count>(data + (offset + first + shift * stride), pack);
    }
  };

  template <int Width>
  KILN_DEVICE Fragment<Width> open(Index flat) const {
    Fragment<Width> fragment;
    fragment.data = unshifted.data;
    fragment.offset = unshifted.layout.offset(flat);
    fragment.stride = stride;
    return fragment;
  }
};

}  // namespace kiln
