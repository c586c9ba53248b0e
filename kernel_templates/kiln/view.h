// A kernel's operands, read and written a pack at a time.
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
  scattered,           ///< Anywhere: rows are shorter than a pack.
};

template <class T, Access How, class Layout>
struct Input {
  using Element = T;
  static constexpr bool is_output = false;

  const T* data;
  Layout layout;

  template <int Width, class Index>
  KILN_DEVICE Pack<T, Width> load(Index flat) const {
    using Result = Pack<T, Width>;
    const Index first = layout.offset(flat);
    if constexpr (Width == 1 || How == Access::aligned) {
      return load_aligned<Width>(data + first);
    } else if constexpr (How == Access::unaligned) {
      return load_unaligned<Width>(data + first);
    } else if constexpr (How == Access::reversed || How == Access::reversed_unaligned) {
      const T* lowest = data + first - (Width - 1);
      const Result pack =
          How == Access::reversed ? load_aligned<Width>(lowest) : load_unaligned<Width>(lowest);
      return Result::from([&](int i) { return pack[Width - 1 - i]; });
    } else if constexpr (How == Access::repeated) {
      const T element = load_element(data + first);
      return Result::from([&](int) { return element; });
    } else if constexpr (How == Access::strided) {
      return Result::from(
          [&](int i) { return load_element(data + (first + i * layout.strides[0])); });
    } else if constexpr (How == Access::straddling) {
      const Index last = layout.offset(flat + (Width - 1));
      const Index left = layout.left_in_row(flat);
      const Index step = layout.strides[0];
      return Result::from([&](int i) {
        return load_element(data + (i < left ? first + i * step : last - (Width - 1 - i) * step));
      });
    } else {
      return Result::from([&](int i) { return load_element(data + layout.offset(flat + i)); });
    }
  }
};

/// Packs of more than one element are always adjacent and aligned in an output: scattered stores
/// cost far more than scattered loads, so the planner narrows the packs instead.
template <class T, class Layout>
struct Output {
  using Element = T;
  static constexpr bool is_output = true;

  T* data;
  Layout layout;

  template <int Width, class Index>
  KILN_DEVICE void store(Index flat, const Pack<T, Width>& pack) const {
    store_aligned(data + layout.offset(flat), pack);
  }
};

}  // namespace kiln
