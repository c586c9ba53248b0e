// An elementwise expression's inputs.
#pragma once

#include <vector>

#include "runtime/core/dtype.h"
#include "runtime/families/view.h"
#include "runtime/ir/sampling.h"

namespace kiln {

struct Load {
  enum class Kind {
    plain,      ///< One view.
    gathered,   ///< A view, and one of the indices that move it by `stride`, along an axis of
                ///< `ends[0]`.
    joined,     ///< An iota of positions, then pieces, each but the last with its end.
    resampled,  ///< A view, and an iota of coordinates for each of `axes`.
  };

  /// An axis that is padded or resized. The view does not move along it.
  struct Axis {
    Sampling sampling;
    std::int64_t stride;
    bool operator==(const Axis&) const = default;
  };

  std::vector<View> views;
  Kind kind = Kind::plain;
  Dims ends{};
  std::int64_t stride = 0;
  std::vector<Axis> axes{};
  /// For constant padding, which of the expression's numbers it is made of.
  std::size_t fill = 0;

  bool is_plain() const { return kind == Kind::plain; }
  /// One that has the dtype of what is in memory.
  const View& view() const { return kind == Kind::joined ? views[1] : views[0]; }
  /// Of what the expression gets.
  DType dtype() const {
    const bool blends = kind == Kind::resampled && axes[0].sampling.blends();
    return blends ? compute_type(as_float(view().dtype)) : view().dtype;
  }

  /// One view that moves much as the load does, for a planner to choose an order by: as if the
  /// indices counted up, or the first piece went on.
  View likeness() const {
    View like = view();
    for (std::size_t axis = 0; axis < like.strides.size(); ++axis) {
      if (kind == Kind::gathered) like.strides[axis] += views[1].strides[axis] * stride;
      for (std::size_t i = 0; i < axes.size(); ++i)
        like.strides[axis] += views[i + 1].strides[axis] * axes[i].stride;
      if (kind == Kind::resampled) continue;
      for (const View& part : views) {
        if (like.strides[axis] == 0) like.strides[axis] = part.strides[axis];
      }
    }
    return like;
  }

  bool operator==(const Load&) const = default;
};

}  // namespace kiln
