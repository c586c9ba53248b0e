#include "runtime/passes/box.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/passes/index_map.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

IndexMap places_of(const Box& box, const Dims& shape) {
  const Dims strides = row_major_strides(shape);
  return coalesce({box.extents, strides,
                   std::inner_product(strides.begin(), strides.end(), box.first.begin(), 0L)});
}

/// The same elements after a reshape, if they are a box there too.
std::optional<Box> reshaped(const Box& box, const Dims& from, const Dims& to) {
  const IndexMap places = places_of(box, from);
  std::int64_t first = places.offset;
  std::int64_t last = first;
  for (std::size_t axis = 0; axis < places.shape.size(); ++axis)
    last += (places.shape[axis] - 1) * places.strides[axis];
  Box corners = Box::whole(to);
  for (std::size_t axis = to.size(); axis-- > 0; first /= to[axis], last /= to[axis]) {
    corners.first[axis] = first % to[axis];
    corners.extents[axis] = last % to[axis] - corners.first[axis] + 1;
    if (corners.extents[axis] < 1) return std::nullopt;
  }
  return places_of(corners, to) == places ? std::optional(corners) : std::nullopt;
}

void cut_restride(const Box& box, NodeInBox& part) {
  auto& view = std::get<Restride>(part.node.what);
  Box& read = part.operands[0] = {view.origin, Dims(view.origin.size(), 1)};
  std::ranges::fill(view.origin, 0);
  for (std::size_t own = 0; own < view.axes.size(); ++own) {
    const auto [axis, step] = view.axes[own];
    if (step == 0) continue;
    const std::int64_t span = (box.extents[own] - 1) * std::abs(step);
    read.first[axis] += box.first[own] * step - (step < 0 ? span : 0);
    read.extents[axis] += span;
    view.origin[axis] += step < 0 ? span : 0;
  }
}

/// Only along an index that is an axis of its own in any operand that has it, unlike a window's.
bool cut_contract(const Box& box, const Dims& shape, NodeInBox& part) {
  auto& product = std::get<Contract>(part.node.what);
  const Dims kept(product.space.begin(),
                  product.space.begin() + static_cast<std::ptrdiff_t>(product.kept));
  const std::optional<Box> indices = reshaped(box, shape, kept);
  if (!indices || 2 * element_count(box.extents) > element_count(shape)) return false;
  for (std::size_t index = 0; index < kept.size(); ++index) {
    if (indices->extents[index] == kept[index]) continue;
    product.space[index] = indices->extents[index];
    Dims alone(product.space.size());
    alone[index] = 1;
    for (std::size_t operand = 0; operand < 2; ++operand) {
      Box& read = part.operands[operand];
      for (std::size_t axis = 0; axis < read.first.size(); ++axis) {
        const Iota& coordinate = product.coordinates.at(operand)[axis];
        if (coordinate.steps[index] == 0) continue;
        if (coordinate.steps != alone || coordinate.first != 0 || coordinate.group != 1 ||
            read.extents[axis] != kept[index])
          return false;
        read.first[axis] = indices->first[index];
        read.extents[axis] = indices->extents[index];
      }
    }
  }
  return true;
}

}  // namespace

bool Box::contains(const Box& other) const { return joined(other) == *this; }

Box Box::joined(const Box& other) const {
  Box both = *this;
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    both.first[axis] = std::min(first[axis], other.first[axis]);
    both.extents[axis] =
        std::max(first[axis] + extents[axis], other.first[axis] + other.extents[axis]) -
        both.first[axis];
  }
  return both;
}

std::optional<NodeInBox> part_of(const Graph& graph, const Node& node, const Box& box) {
  NodeInBox part{node, {}};
  part.node.shape = box.extents;
  for (const Value operand : node.operands) {
    if (element_count(graph[operand].shape) == 0) return std::nullopt;
    part.operands.push_back(Box::whole(graph[operand].shape));
  }
  const auto* apply = node.as<Apply>();
  if (node.is<Cast>() || (apply != nullptr && apply->touches == Apply::Touches::nothing)) {
    std::ranges::fill(part.operands, box);
  } else if (node.is<Restride>()) {
    cut_restride(box, part);
  } else if (node.is<Reshape>()) {
    const std::optional<Box> read = reshaped(box, node.shape, part.operands[0].extents);
    if (!read) return std::nullopt;
    part.operands[0] = *read;
  } else if (const auto* reduce = node.as<Reduce>()) {
    Box rows = box;
    for (const std::int64_t axis : reduce->axes) {
      const auto along = static_cast<std::size_t>(axis);
      rows.extents[along] = part.operands[0].extents[along];
    }
    std::ranges::fill(part.operands, rows);
  } else if (!node.is<Contract>() || !cut_contract(box, node.shape, part)) {
    return std::nullopt;
  }
  return part;
}

}  // namespace kiln::passes
