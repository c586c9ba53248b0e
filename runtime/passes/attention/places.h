#pragma once

#include <optional>

#include "runtime/ops/formula/score_builder.h"
#include "runtime/passes/attention/facts.h"

namespace kiln::passes::scores {

/// Writes what a score function makes of its coordinates: positions, and the elements of tensors.
class PlaceWriter {
 public:
  /// One more coordinate of a tensor, in int32.
  struct Lookup {
    ops::Expr index;
    std::int64_t extent;
    std::int64_t stride;
  };

  PlaceWriter(ops::ScoreBuilder& builder, const Space& space) : builder_(builder), space_(space) {}

  /// In int32, or in a float dtype. It has no offsets.
  ops::Expr position(const Affine& affine, DType dtype);
  /// The results of any admitted map, in an integer dtype.
  ops::Expr results_of(const IndexMap& map, DType dtype);
  /// The tensor's element at the map's result, which may vary only along `axes`. The kernel gets a
  /// view with just those axes.
  ops::Expr element(const ops::Expr& tensor, const IndexMap& at, Axes axes,
                    const std::optional<Lookup>& lookup = {});

 private:
  ops::Expr argument(Coordinate coordinate);
  /// What a map over one coordinate makes of it, without its offset.
  ops::Expr mapped(Coordinate coordinate, const IndexMap& map, DType dtype);

  ops::ScoreBuilder& builder_;
  const Space& space_;
};

}  // namespace kiln::passes::scores
