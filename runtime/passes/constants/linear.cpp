#include "runtime/passes/constants/linear.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/passes/index_map.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::constants {
namespace {

using ops::Expr;

IndexMap channel_map(const Dims& shape) { return coalesce({shape, {0, 1, 0}}); }

/// Linear::shape, if this coordinate of the weights counts through the product's channels.
std::optional<Dims> shape_around(const Contract& contract, const Iota& coordinate,
                                 std::int64_t channels) {
  IndexMap map{{}, {}, coordinate.first};
  std::int64_t inner = 1;
  for (std::size_t index = 0; index < contract.space.size(); ++index) {
    const std::int64_t extent = contract.space[index];
    const bool moves = extent > 1 && coordinate.steps[index] != 0;
    if (index >= contract.kept && moves) return std::nullopt;
    if (index >= contract.kept) continue;
    map.shape.push_back(extent);
    map.strides.push_back(coordinate.steps[index]);
    inner = moves ? 1 : inner * extent;
  }
  if (channels < 2 || map.size() / inner % channels != 0) return std::nullopt;
  Dims shape = {map.size() / inner / channels, channels, inner};
  return coalesce(map) == channel_map(shape) ? std::optional(std::move(shape)) : std::nullopt;
}

/// Whether other weights could take the place of these, and no more memory.
bool is_replaceable(const Graph& graph, const Census& census, Value weights) {
  const Node& node = graph[weights];
  if (!census.is_constant(weights) || !is_float(node.dtype) || is_float8(node.dtype)) return false;
  for (std::size_t views = 0; views < most_views && census.has_one_reader(weights); ++views) {
    if (!graph[weights].is_view()) {
      return census.is_worth_storing(weights) &&
             element_count(graph[weights].shape) == element_count(node.shape);
    }
    weights = graph[weights].operands[0];
  }
  return false;
}

/// What the operand is a view of, if that has one element, or one for each channel. It takes the
/// deepest, since the views above that differ between lengths.
std::optional<Value> for_each_channel(const Graph& graph, Value operand, const IndexMap& channel_of,
                                      std::int64_t channels) {
  std::optional<Value> found;
  std::optional<IndexMap> map = IndexMap::identity(element_count(graph[operand].shape));
  for (std::size_t views = 0; map && views < most_views; ++views) {
    const Node& node = graph[operand];
    const std::int64_t size = element_count(node.shape);
    if (size == 1 || (size == channels && *map == channel_of)) found = operand;
    if (!node.is_view()) break;
    map = compose(*map, IndexMap::of_view(graph, node));
    operand = node.operands[0];
  }
  return found;
}

/// `reader` as a step, if it is one. `channel_of` is a map from its elements.
std::optional<Linear::Step> as_step(const Graph& graph, const Census& census, const Node& reader,
                                    Value read, const IndexMap& channel_of, std::int64_t channels) {
  const auto* apply = reader.as<Apply>();
  if (apply == nullptr || apply->functor.header != "arithmetic") return std::nullopt;
  const std::string& name = apply->functor.name;
  const bool is_first = reader.operands[0] == read;
  if (name != "add" && name != "multiply" &&
      !(is_first && (name == "subtract" || name == "divide")))
    return std::nullopt;
  const Value other = reader.operands[is_first ? 1 : 0];
  if (!census.is_constant(other)) return std::nullopt;
  const std::optional<Value> constant = for_each_channel(graph, other, channel_of, channels);
  return constant ? std::optional(Linear::Step{apply->functor, *constant}) : std::nullopt;
}

void find_steps(const Graph& graph, const Census& census, Linear& linear) {
  const Node& product = graph[linear.product];
  std::optional<IndexMap> channel_of = channel_map(linear.shape);
  std::vector<Value> views;
  for (Value value = linear.product; channel_of && census.has_one_reader(value);) {
    const Value read = std::exchange(value, census.readers(value)[0]);
    const Node& node = graph[value];
    if (compute_type(node.dtype) != compute_type(product.dtype)) return;
    if (node.is_view()) {
      const IndexMap view = IndexMap::of_view(graph, node);
      if (!inverse(view, element_count(product.shape))) return;
      channel_of = compose(view, *channel_of);
      views.push_back(value);
    } else if (const auto* cast = node.as<Cast>()) {
      if (cast->rounds && is_half(node.dtype)) return;
    } else if (const auto step =
                   as_step(graph, census, node, read, *channel_of, linear.channels())) {
      linear.steps.push_back(*step);
      linear.views.insert(linear.views.end(), views.begin(), views.end());
      views.clear();
    } else {
      return;
    }
    if (views.empty()) linear.end = value;
  }
}

}  // namespace

bool Linear::scales_channels(const Graph& graph) const {
  return std::ranges::any_of(steps, [&](const Step& step) {
    return step.scales() && element_count(graph[step.constant].shape) > 1;
  });
}

std::optional<Linear> find_linear(const Graph& graph, const Census& census, Value product) {
  const Node& node = graph[product];
  const auto* contract = node.as<Contract>();
  if (contract == nullptr || !census.is_live(product) || census.is_constant(product))
    return std::nullopt;
  const std::size_t side = census.is_constant(node.operands[0]) ? 0 : 1;
  if (!is_replaceable(graph, census, node.operands[side])) return std::nullopt;

  // The innermost axis that will do. Any other counts batches of weights.
  std::optional<Linear> found;
  const Dims& extents = graph[node.operands[side]].shape;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    const auto shape = shape_around(*contract, contract->coordinates.at(side)[axis], extents[axis]);
    if (shape && (!found || shape->back() < found->shape.back()))
      found = Linear{product, side, axis, *shape};
  }
  if (found) find_steps(graph, census, *found);
  return found;
}

Absorbed absorb_scale(Graph& graph, const Linear& linear) {
  const Expr weights(graph, linear.weights(graph));
  const DType wide = compute_type(weights.dtype());
  std::optional<Expr> scale;
  std::optional<Expr> shift;
  for (const Linear::Step& step : linear.steps) {
    const Expr given(graph, step.constant);
    const Expr constant = given.reshape({given.size()}).as(wide).broadcast({linear.channels()});
    std::optional<Expr>& changed = step.scales() ? scale : shift;
    if (step.scales() && shift) shift = shift->map(step.functor, {constant});
    if (!changed) changed = constant.constant(step.scales() ? 1 : 0);
    changed = changed->map(step.functor, {constant});
  }
  if (!scale) return {weights, shift};
  const Value along = graph.broadcast(scale->value(), weights.shape(), linear.axis);
  return {(weights.as(wide) * Expr(graph, along)).as(weights.dtype()), shift};
}

}  // namespace kiln::passes::constants
