// From a flat index in an iteration space to an offset in an operand.
//
// These are plain values. An exact kernel fills them with literals, which the compiler folds; a
// dynamic one fills them from its arguments. The code is the same, and so is the result.
#pragma once

#include <kiln/traits.h>

namespace kiln {

/// An extent, with the constants that turn division by it into a multiplication.
template <class Index>
struct Extent {
  Index size;
  Unsigned<sizeof(Index)> multiplier;
  Index shift;

  /// `n / size`, for any non-negative `n`.
  KILN_DEVICE Index divide(Index n) const {
    const auto bits = static_cast<Unsigned<sizeof(Index)>>(n);
    return static_cast<Index>((native::multiply_high(bits, multiplier) + bits) >> shift);
  }
};

/// The layout of an operand whose elements lie in the order of the iteration.
struct Dense {
  template <class Index>
  KILN_DEVICE Index offset(Index flat) const {
    return flat;
  }

  KILN_DEVICE int step() const { return 1; }

  template <class Index>
  KILN_DEVICE bool in_one_row(Index /*flat*/, int /*count*/) const {
    return true;
  }

  template <class Index>
  KILN_DEVICE bool repeats(Index /*flat*/, int /*count*/) const {
    return false;
  }
};

/// Any other layout. Axes are listed innermost first; the outermost needs no extent.
template <class Index, int Rank>
struct Strided {
  Index strides[Rank];
  Extent<Index> extents[Rank > 1 ? Rank - 1 : 1];

  KILN_DEVICE Index offset(Index flat) const {
    Index sum = 0;
    KILN_UNROLL
    for (int axis = 0; axis < Rank - 1; ++axis) {
      const Index outer = extents[axis].divide(flat);
      sum += (flat - outer * extents[axis].size) * strides[axis];
      flat = outer;
    }
    return sum + flat * strides[Rank - 1];
  }

  KILN_DEVICE Index step() const { return strides[0]; }

  /// How many elements the innermost axis has left, from `flat` on.
  KILN_DEVICE Index left_in_row(Index flat) const {
    return (extents[0].divide(flat) + 1) * extents[0].size - flat;
  }

  KILN_DEVICE bool in_one_row(Index flat, int count) const {
    return Rank == 1 || left_in_row(flat) >= count;
  }

  /// Whether `count` indices from `flat` on have one offset.
  KILN_DEVICE bool repeats(Index flat, int count) const {
    return strides[0] == 0 && in_one_row(flat, count);
  }
};

}  // namespace kiln
