// A kernel's operands, read and written a pack at a time.
//
// Every view has `view[index]` for one element, and `open<Width>(index)` for the pack from there
// on. Opening an input loads the pack. Opening an output gives a fragment in registers, which the
// kernel fills and close() stores.
#pragma once

#include <kiln/layout.h>
#include <kiln/pack.h>

namespace kiln {

/// Where a pack of consecutive indices lies in an operand. The planner picks the first that holds.
enum class Access {
  aligned,             ///< Adjacent, at an address aligned to the pack.
  unaligned,           ///< Adjacent.
  reversed,            ///< Adjacent and backwards, aligned.
  reversed_unaligned,  ///< Adjacent and backwards.
  repeated,            ///< One element, broadcast.
  strided,             ///< Evenly spaced along one row.
  straddling,          ///< Evenly spaced, but may run on into the next row.
  long_rows,           ///< Straddling, but so seldom that it pays to branch.
  scattered,           ///< Anywhere: rows are shorter than a pack.
};

/// Bools are read as `u8`, since other programs may have stored any non-zero byte for true.
template <class T, Access How, class Layout>
struct Input {
  const T* data;
  Layout layout;

  template <class Index>
  KILN_DEVICE T operator[](Index flat) const {
    return data[layout.offset(flat)];
  }

  /// The pack from `flat` on.
  template <int Width, class Index>
  KILN_DEVICE Pack<T, Width> open(Index flat) const {
    const Index first = layout.offset(flat);
    if constexpr (How == Access::aligned) {
      return load_aligned<Width>(data + first);
    } else if constexpr (How == Access::unaligned) {
      return load_unaligned<Width>(data + first);
    } else if constexpr (How == Access::reversed || How == Access::reversed_unaligned) {
      const T* lowest = data + first - (Width - 1);
      const auto pack =
          How == Access::reversed ? load_aligned<Width>(lowest) : load_unaligned<Width>(lowest);
      return make_pack<Width>([&](int i) { return pack.values[Width - 1 - i]; });
    } else if constexpr (How == Access::repeated) {
      return make_pack<Width>([element = data[first]](int) { return element; });
    } else if constexpr (How == Access::strided) {
      return make_pack<Width>([&](int i) { return data[first + i * layout.strides[0]]; });
    } else if constexpr (How == Access::long_rows) {
      // The step is -1, 0 or 1, and the compiler knows which.
      const Index step = layout.strides[0];
      if (!layout.in_one_row(flat, Width))
        return Input<T, Access::straddling, Layout>{data, layout}.template open<Width>(flat);
      if (step == 0) return make_pack<Width>([element = data[first]](int) { return element; });
      const auto pack = load_unaligned<Width>(data + first - (step < 0 ? Width - 1 : 0));
      return make_pack<Width>(
          [&](int i) { return step < 0 ? pack.values[Width - 1 - i] : pack.values[i]; });
    } else if constexpr (How == Access::straddling) {
      const Index last = layout.offset(flat + (Width - 1));
      const Index left = layout.left_in_row(flat);
      const Index step = layout.strides[0];
      if (step == 0) {
        return make_pack<Width>(
            [left, a = data[first], b = data[last]](int i) { return i < left ? a : b; });
      }
      return make_pack<Width>(
          [&](int i) { return data[i < left ? first + i * step : last - (Width - 1 - i) * step]; });
    } else {
      return make_pack<Width>([&](int i) { return (*this)[flat + i]; });
    }
  }
};

/// An output's pack while it is in registers, and where it will be stored.
template <class T, int Width>
struct OutputFragment : Pack<T, Width> {
  T* address;
};

/// Its packs are adjacent and aligned.
template <class T, class Layout>
struct Output {
  T* data;
  Layout layout;

  template <class Index>
  KILN_DEVICE T& operator[](Index flat) const {
    return data[layout.offset(flat)];
  }

  template <int Width, class Index>
  KILN_DEVICE OutputFragment<T, Width> open(Index flat) const {
    OutputFragment<T, Width> fragment;
    fragment.address = data + layout.offset(flat);
    return fragment;
  }
};

/// An output that is stored an element at a time, since its packs are not adjacent and aligned.
template <class T, class Layout>
struct ScatteredOutput : Output<T, Layout> {
  template <int Width, class Index>
  struct Fragment : Pack<T, Width> {
    Output<T, Layout> output;
    Index flat;

    KILN_DEVICE friend void close(const Fragment& fragment) {
      KILN_UNROLL
      for (int i = 0; i < Width; ++i) fragment.output[fragment.flat + i] = fragment.values[i];
    }
  };

  template <int Width, class Index>
  KILN_DEVICE Fragment<Width, Index> open(Index flat) const {
    Fragment<Width, Index> fragment;
    fragment.output = *this;
    fragment.flat = flat;
    return fragment;
  }
};

/// Stores an output fragment. For an input's pack there is nothing to do.
template <class T, int Width>
KILN_DEVICE void close(const OutputFragment<T, Width>& fragment) {
  store_aligned<Width>(fragment.address, fragment);
}
template <class T, int Width>
KILN_DEVICE void close(const Pack<T, Width>& /*loaded*/) {}

}  // namespace kiln
