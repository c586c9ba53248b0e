// The two operands of a contraction. Both their offsets and their coordinates are linear in its
// indices, which makes a convolution a product of matrices that are never built.
#pragma once

#include <kiln/layout.h>
#include <kiln/pack.h>

namespace kiln {

/// An offset, and the coordinates along those axes of the tensor that a window can run off.
template <class Index, int Guards>
struct Place {
  Index values[1 + Guards];

  KILN_DEVICE Place plus(const Place& step, Index times = 1) const {
    Place sum;
    KILN_UNROLL
    for (int i = 0; i <= Guards; ++i) sum.values[i] = values[i] + step.values[i] * times;
    return sum;
  }
};

/// Several axes under one flat index, innermost first. The outermost needs no extent.
template <class Index, int Guards, int Rank>
struct Axes {
  Place<Index, Guards> steps[Rank];
  Extent<Index> extents[Rank > 1 ? Rank - 1 : 1];

  KILN_DEVICE Place<Index, Guards> place(Index flat, Place<Index, Guards> from = {}) const {
    KILN_UNROLL
    for (int axis = 0; axis < Rank - 1; ++axis) {
      const Index outer = extents[axis].divide(flat);
      from = from.plus(steps[axis], flat - outer * extents[axis].size);
      flat = outer;
    }
    return from.plus(steps[Rank - 1], flat);
  }
};

/// A batch of matrices, each with a row for each row or column of the product.
template <class T, class Index, int Guards, int BatchRank, int RowRank, int DepthRank>
struct Factor {
  using Element = T;
  using Where = Place<Index, Guards>;

  const T* data;
  Where origin;
  /// The extents that the coordinates must stay within. Beyond them are zeros.
  Where bounds;
  Axes<Index, Guards, BatchRank> batches;
  Axes<Index, Guards, RowRank> rows;
  Axes<Index, Guards, DepthRank> depth;

  KILN_DEVICE bool has(const Where& place) const {
    using Bits = Unsigned<sizeof(Index)>;
    bool inside = true;
    KILN_UNROLL
    for (int i = 1; i <= Guards; ++i)
      inside &= static_cast<Bits>(place.values[i]) < static_cast<Bits>(bounds.values[i]);
    return inside;
  }
};

/// What a product of `T` is summed in.
template <class T>
using SumOf = decltype(+T{});

}  // namespace kiln
