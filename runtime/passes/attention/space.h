#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/passes/index_map.h"

namespace kiln::passes::scores {

/// A set of a Space's axes, with a bit for each.
using Axes = std::uint64_t;

/// The arguments that say where a score is.
enum Coordinate : std::size_t { batch, head, query, key };
constexpr std::array coordinates = {batch, head, query, key};

/// The indices of an attention's scores. Each coordinate is a run of axes, which are as fine as the
/// graph's views need them. Every map here is from the space's flat index.
struct Space {
  /// No extent is 1, and the keys come last.
  Dims shape;
  /// Of each coordinate. They are chosen once all maps are admitted.
  std::array<std::int64_t, coordinates.size()> extents{};

  /// Splits the axes so that the map has strides over them. False if no split will do.
  bool admit(const IndexMap& map);

  /// Those whose stride in the flat index is from `inner` up to but without `outer`.
  Axes between(std::int64_t inner, std::int64_t outer) const;
  Axes axes_of(Coordinate coordinate) const;
  /// Those along which an admitted map moves.
  Axes axes_of(const IndexMap& map) const;
  std::int64_t size_of(Axes axes) const;

  /// An admitted map over some axes alone, with the others at 0. Coalesced.
  IndexMap part(const IndexMap& map, Axes axes) const;
};

/// The sum of the two, over the first's indices and then the second's.
IndexMap joined(IndexMap outer, const IndexMap& inner);

/// Adds a view that has the value's elements at the map's results, under `shape`.
ir::Value add_view(ir::Graph& graph, ir::Value value, const IndexMap& map, const Dims& shape);

}  // namespace kiln::passes::scores
