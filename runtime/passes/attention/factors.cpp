#include "runtime/passes/attention/factors.h"

#include <algorithm>
#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/passes/attention/softmax.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::scores {
namespace {

/// From a product's indices to each operand's elements.
std::optional<std::array<IndexMap, 2>> operand_maps(const Graph& graph, const Node& product) {
  const auto* contract = product.as<Contract>();
  if (contract == nullptr || contract->space.size() != contract->kept + 1 ||
      !is_float(product.dtype))
    return std::nullopt;
  std::array<IndexMap, 2> maps;
  for (std::size_t i = 0; i < 2; ++i) {
    const Node& operand = graph[product.operands[i]];
    if (operand.dtype != product.dtype) return std::nullopt;
    const Dims units = row_major_strides(operand.shape);
    IndexMap& map = maps.at(i) = {contract->space, Dims(contract->space.size())};
    for (std::size_t axis = 0; axis < units.size(); ++axis) {
      const Iota& at = contract->coordinates.at(i)[axis];
      const Reach reach = reach_of(contract->space, at.steps);
      if (at.group != 1 || at.first + reach.begin < 0 || at.first + reach.end > operand.shape[axis])
        return std::nullopt;
      map.offset += at.first * units[axis];
      for (std::size_t index = 0; index < at.steps.size(); ++index)
        map.strides[index] += at.steps[index] * units[axis];
    }
  }
  return maps;
}

IndexMap with_axes(const IndexMap& map, const std::vector<std::size_t>& axes) {
  IndexMap picked{{}, {}, map.offset};
  for (const std::size_t axis : axes) {
    picked.shape.push_back(map.shape[axis]);
    picked.strides.push_back(map.strides[axis]);
  }
  return picked;
}

/// `map` runs over the scores and then over each one's vector.
std::optional<Factor> factor_at(Value value, const std::optional<IndexMap>& map, Space& space) {
  if (!map) return std::nullopt;
  const std::int64_t scores = element_count(space.shape);
  const std::optional<Dims> shape = common_refinement(map->shape, {scores, map->size() / scores});
  if (!shape) return std::nullopt;
  const Dims strides = strides_over(*map, *shape).value();
  Factor factor{value, {{}, {}, map->offset}};
  for (std::size_t axis = 0; axis < shape->size(); ++axis) {
    IndexMap& part = factor.first.size() < scores ? factor.first : factor.along;
    part = joined(part, {{(*shape)[axis]}, {strides[axis]}});
  }
  if (factor.along.shape.size() > 1 || !space.admit(factor.first)) return std::nullopt;
  return factor;
}

}  // namespace

std::optional<Mixing> as_mixing(const Graph& graph, const Node& product, std::size_t weights) {
  const auto maps = operand_maps(graph, product);
  if (!maps) return std::nullopt;
  const IndexMap& w = maps->at(weights);
  const IndexMap& v = maps->at(1 - weights);
  const std::size_t kept = product.as<Contract>()->kept;
  std::vector<std::size_t> rows;
  std::vector<std::size_t> columns;
  std::vector<std::size_t> outer;
  for (std::size_t axis = kept; axis-- > 0;) {
    const bool is_row = rows.empty() && w.strides[axis] != 0 && v.strides[axis] == 0;
    const bool is_column = columns.empty() && w.strides[axis] == 0 && v.strides[axis] != 0;
    std::vector<std::size_t>& kind = is_row ? rows : is_column ? columns : outer;
    kind.insert(kind.begin(), axis);
  }
  std::vector<std::size_t> order = outer;
  order.insert(order.end(), rows.begin(), rows.end());
  std::vector<std::size_t> axes = order;
  axes.push_back(kept);
  order.insert(order.end(), columns.begin(), columns.end());

  const IndexMap at = with_axes(w, axes);
  Mixing mixing{at.shape, with_axes(w, rows).size(), at};
  mixing.v = {product.operands[1 - weights], with_axes(v, axes), with_axes(v, columns)};
  mixing.v.along.offset = 0;
  const IndexMap written =
      with_axes(IndexMap::row_major({w.shape.begin(), w.shape.end() - 1}), order);
  mixing.result = inverse(written, written.size()).value();
  return mixing;
}

std::optional<std::array<Factor, 2>> as_scoring(const Graph& graph, const Node& product,
                                                const IndexMap& at, Space& space) {
  const auto maps = operand_maps(graph, product);
  if (!maps || !inverse(at, element_count(product.shape))) return std::nullopt;
  const std::int64_t depth = product.as<Contract>()->space.back();
  IndexMap indices = at;
  indices.offset *= depth;
  for (std::int64_t& stride : indices.strides) stride *= depth;
  indices = joined(indices, IndexMap::identity(depth));

  std::array<Factor, 2> factors;
  for (std::size_t i = 0; i < 2; ++i) {
    const auto factor = factor_at(product.operands[i], compose(indices, maps->at(i)), space);
    if (!factor) return std::nullopt;
    factors.at(i) = *factor;
  }
  const auto has_keys = [&](const Factor& factor) {
    return (space.axes_of(factor.first) & space.axes_of(key)) != 0;
  };
  if (has_keys(factors[0])) std::swap(factors[0], factors[1]);
  return has_keys(factors[0]) ? std::nullopt : std::optional(factors);
}

std::vector<Value> follow_views(const Program& program, Factor& factor, Space& space) {
  const Graph& graph = program.graph;
  std::vector<Value> views;
  while (views.size() < longest_walk && graph[factor.value].is_view()) {
    const Node& view = graph[factor.value];
    const std::optional<Factor> below = factor_at(
        view.operands[0],
        compose(joined(factor.first, factor.along), IndexMap::of_view(graph, view)), space);
    if (!below) break;
    views.push_back(std::exchange(factor, *below).value);
  }
  // An input's strides may tell apart a batch and heads that the graph has folded together.
  if (const auto* input = graph[factor.value].as<Input>()) {
    const auto& spec = std::get<TensorSpec>(program.inputs[input->index]);
    if (const auto in_memory = compose(factor.first, {spec.shape, spec.strides}))
      space.admit(*in_memory);
  }
  return views;
}

std::int64_t divide_into_heads(const std::array<Factor, 3>& factors, bool starts_with_batch,
                               Space& space) {
  const std::int64_t scores = element_count(space.shape);
  const std::int64_t per_head = space.extents[query] * space.extents[key];
  const Axes with_keys = space.axes_of(factors[1].first) | space.axes_of(factors[2].first);
  // The axes that matter to k or v, and those before them. The rest are a group's.
  const auto shared =
      static_cast<std::size_t>(std::bit_width(with_keys & space.between(per_head, scores)));
  const auto cut_at = [&](std::size_t axis) {
    space.extents[batch] = space.size_of((Axes{1} << axis) - 1);
    space.extents[head] = scores / per_head / space.extents[batch];
  };
  const Axes group = space.between(per_head, scores) & ~((Axes{1} << shared) - 1);
  const auto needs_no_copy = [&] {
    return std::ranges::all_of(factors, [&](const Factor& factor) {
      const Axes heads = space.axes_of(head) & (&factor == factors.data() ? ~Axes{0} : ~group);
      return space.part(factor.first, space.axes_of(batch)).shape.size() <= 1 &&
             space.part(factor.first, heads).shape.size() <= 1;
    });
  };
  // A lone axis is better the batch, since a band may depend on that.
  const std::size_t usual = shared > 1 ? shared - 1 : starts_with_batch ? shared : 0;
  cut_at(usual);
  for (std::size_t axis = 0; axis <= shared && !needs_no_copy(); ++axis) cut_at(axis);
  if (!needs_no_copy()) cut_at(usual);
  return space.size_of(group);
}

}  // namespace kiln::passes::scores
