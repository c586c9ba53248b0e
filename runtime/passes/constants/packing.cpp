#include "runtime/passes/constants/packing.h"

#include <algorithm>
#include <map>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes::constants {
namespace {

using ops::Expr;

/// A member of a packed product is a slice of it, which its readers take from memory. That costs
/// nothing if they would anyway. Arithmetic alone would have run in the product's epilogue, and the
/// product could have written an output or a piece of a concatenation in its place.
bool is_read_from_memory(const Graph& graph, const Census& census, Value end) {
  const std::int64_t size = element_count(graph[end].shape);
  bool is_read = false;
  for (std::vector<Value> views = {end}; !views.empty();) {
    const Value value = views.back();
    views.pop_back();
    if (census.is_result(value)) return false;
    for (const Value reader : census.readers(value)) {
      const Node& node = graph[reader];
      if (node.is<Concat>()) return false;
      if (node.is_view() && element_count(node.shape) == size) {
        views.push_back(reader);
      } else if (!node.is_arithmetic()) {
        is_read = true;
      }
    }
  }
  return is_read;
}

/// The index of the product that counts its channels, if one alone does, and moves nothing else.
std::optional<std::size_t> channel_index(const Contract& contract, const Linear& linear) {
  const Dims& steps = contract.coordinates.at(linear.side)[linear.axis].steps;
  for (std::size_t index = 0; index < contract.kept; ++index) {
    if (contract.space[index] != linear.channels() || steps[index] != 1) continue;
    const auto moves = [&](const Iota& coordinate) { return coordinate.steps[index] != 0; };
    const auto moved = std::ranges::count_if(contract.coordinates[0], moves) +
                       std::ranges::count_if(contract.coordinates[1], moves);
    if (moved == 1) return index;
  }
  return std::nullopt;
}

/// The same product with another number of channels.
Contract with_channels(const Graph& graph, const Linear& linear, std::int64_t channels) {
  Contract contract = *graph[linear.product].as<Contract>();
  const std::size_t index = channel_index(contract, linear).value();
  contract.space[index] = channels;
  Dims& steps = contract.coordinates.at(linear.side)[linear.axis].steps;
  std::ranges::fill(steps, 0);
  steps[index] = 1;
  return contract;
}

/// Text that is equal for products that can be packed into one. Nothing if this one had better not.
std::optional<std::string> packing_key(const Graph& graph, const Census& census,
                                       const Linear& linear) {
  const Node& product = graph[linear.product];
  const DType dtype = graph[linear.end].dtype;
  // Each slice is to be as aligned as a tensor of its own.
  if (linear.channels() % widest_pack(dtype) != 0 ||
      !channel_index(*product.as<Contract>(), linear) ||
      !is_read_from_memory(graph, census, linear.end))
    return std::nullopt;
  Dims extents = graph[linear.weights(graph)].shape;
  extents[linear.axis] = 0;
  std::string key = without_operands({product.dtype, extents, with_channels(graph, linear, 1)});
  key += std::to_string(linear.side) + std::string(short_name(dtype));
  // Each product may have views and casts of its own, since equal nodes are not yet merged.
  Value x = linear.x(graph);
  for (std::size_t views = 0; views < most_views && graph[x].is<Restride, Reshape, Cast>();
       ++views, x = graph[x].operands[0])
    key += without_operands(graph[x]);
  return key + " of " + std::to_string(x);
}

Packed pack(Graph& graph, std::vector<Linear> members) {
  const Linear& first = members[0];
  std::vector<Value> weights;
  std::vector<Value> shifts;
  bool has_shift = false;
  for (const Linear& member : members) {
    const auto [scaled, shift] = absorb_scale(graph, member);
    const Expr zero = scaled.as(compute_type(scaled.dtype())).constant(0);
    weights.push_back(scaled.value());
    shifts.push_back(shift.value_or(zero).broadcast({member.channels()}).value());
    has_shift |= shift.has_value();
  }
  Value all = graph.concat(weights, first.axis);
  Contract contract = members.size() == 1
                          ? *graph[first.product].as<Contract>()
                          : with_channels(graph, first, graph[all].shape[first.axis]);
  // A matrix is stored with a row for each channel, which every kernel takes.
  if (graph[all].shape.size() == 2 && first.axis == 1) {
    all = graph.transpose(all, {1, 0});
    std::ranges::reverse(contract.coordinates.at(first.side));
  }
  return {std::move(members), std::move(contract), all,
          has_shift ? std::optional(graph.concat(shifts, 0)) : std::nullopt};
}

}  // namespace

std::vector<Packed> pack_products(Graph& graph, const Census& census) {
  std::vector<std::vector<Linear>> groups;
  std::map<std::string, std::size_t> by_key;
  for (Value value = 0; value < graph.size(); ++value) {
    std::optional<Linear> linear = find_linear(graph, census, value);
    if (!linear) continue;
    const std::optional<std::string> key = packing_key(graph, census, *linear);
    const std::size_t group =
        key ? by_key.emplace(*key, groups.size()).first->second : groups.size();
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(std::move(*linear));
  }
  graph.begin_call(std::nullopt);
  std::vector<Packed> packed;
  for (std::vector<Linear>& group : groups) {
    if (group.size() > 1 || group[0].scales_channels(graph))
      packed.push_back(pack(graph, std::move(group)));
  }
  return packed;
}

std::vector<Value> write_packed(const Packed& packed, const Graph& from, const Expr& x,
                                Value weights, std::optional<Value> shift) {
  Graph& graph = x.graph();
  const Linear& first = packed.members[0];
  Dims shape = first.shape;
  shape[1] = 0;
  for (const Linear& member : packed.members) shape[1] += member.channels();
  std::array operands = {x.value(), weights};
  if (first.side == 0) std::swap(operands[0], operands[1]);

  graph.begin_call(from[first.product].call);
  Expr all(graph, graph.contract(packed.contract, operands[0], operands[1],
                                 from[first.product].dtype, shape));
  graph.begin_call(from[first.end].call);
  if (shift) all = all.as(graph[*shift].dtype) + Expr(graph, graph.broadcast(*shift, shape, 1));
  all = all.as(from[first.end].dtype);

  std::vector<Value> ends;
  std::int64_t start = 0;
  for (const Linear& member : packed.members) {
    graph.begin_call(from[member.product].call);
    const Expr slice = all.slice(1, start, member.channels());
    Value end = slice.reshape(from[member.product].shape).value();
    for (const Value view : member.views)
      end = graph.add({all.dtype(), from[view].shape, from[view].what, {end}});
    ends.push_back(end);
    start += member.channels();
  }
  return ends;
}

}  // namespace kiln::passes::constants
