#include "runtime/passes/attention/space.h"

#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

bool has_axis(Axes axes, std::size_t axis) { return (axes >> axis & 1) != 0; }

}  // namespace

bool Space::admit(const IndexMap& map) {
  std::optional<Dims> finer = common_refinement(shape, coalesce(map).shape);
  // A view has one more axis than the space.
  if (!finer || finer->size() >= limits::rank) return false;
  shape = std::move(*finer);
  return true;
}

Axes Space::between(std::int64_t inner, std::int64_t outer) const {
  const Dims units = row_major_strides(shape);
  Axes axes = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (units[axis] >= inner && units[axis] < outer) axes |= Axes{1} << axis;
  }
  return axes;
}

Axes Space::axes_of(Coordinate coordinate) const {
  std::int64_t inner = 1;
  for (std::size_t later = coordinate + 1; later < extents.size(); ++later)
    inner *= extents.at(later);
  return between(inner, inner * extents.at(coordinate));
}

Axes Space::axes_of(const IndexMap& map) const {
  const Dims strides = strides_over(map, shape).value();
  Axes axes = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] != 0) axes |= Axes{1} << axis;
  }
  return axes;
}

std::int64_t Space::size_of(Axes axes) const {
  std::int64_t size = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    size *= has_axis(axes, axis) ? shape[axis] : 1;
  return size;
}

IndexMap Space::part(const IndexMap& map, Axes axes) const {
  IndexMap kept{shape, strides_over(map, shape).value(), map.offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis)) kept.shape[axis] = 1;
  }
  return coalesce(kept);
}

IndexMap joined(IndexMap outer, const IndexMap& inner) {
  outer.shape.insert(outer.shape.end(), inner.shape.begin(), inner.shape.end());
  outer.strides.insert(outer.strides.end(), inner.strides.begin(), inner.strides.end());
  outer.offset += inner.offset;
  return outer;
}

Value add_view(Graph& graph, Value value, const IndexMap& map, const Dims& shape) {
  const IndexMap fewest = coalesce(map);
  const Value flat = graph.reshape(value, {element_count(graph[value].shape)});
  Restride how{{}, {fewest.offset}};
  for (const std::int64_t stride : fewest.strides) how.axes.push_back({0, stride});
  return graph.reshape(graph.add({graph[value].dtype, fewest.shape, how, {flat}}), shape);
}

}  // namespace kiln::passes::scores
