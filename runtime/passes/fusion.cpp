#include "runtime/passes/fusion.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/limits.h"
#include "runtime/families/contract/contract.h"
#include "runtime/families/map/map.h"
#include "runtime/families/reduce/reduce.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

Apply::Touches touches(const Node& node, bool loaded) {
  return !loaded && node.is<Apply>() ? node.as<Apply>()->touches : Apply::Touches::nothing;
}

}  // namespace

bool Fusion::admit(const Graph& graph, const Use& use) {
  const Node& node = graph[use.value];
  // These are computed from their own indices, so those must be affine too.
  std::optional<Dims> needed = use.at.shape;
  if (!use.loaded && node.is<Gather, Resample, Concat>())
    needed = shape_to_follow(use.at, node.shape);
  if (!use.loaded && node.is<Scatter>())
    needed = shape_to_follow(use.at, graph[node.operands[1]].shape);
  if (!use.loaded && node.is<Iota>())
    needed = shape_to_follow(use.at, coalesce({node.shape, node.as<Iota>()->steps}).shape);
  if (!needed) return false;
  if (needed->size() <= 1 || *needed == space) return true;
  std::optional<Dims> refined = common_refinement(space, *needed);
  if (refined) space = std::move(*refined);
  return refined.has_value();
}

const Use* Fusion::anchor(const Graph& graph) const {
  const auto found = std::ranges::find_if(uses, [&](const Use& use) {
    return !use.loaded && graph[use.value].is<Reduce, Contract, Opaque>();
  });
  return found != uses.end() ? &*found : nullptr;
}

const Use* Fusion::moved(const Graph& graph) const {
  const Use& first = uses.front();
  const auto is_view = [&](const Use& use) { return !use.loaded && graph[use.value].is_view(); };
  const bool only_moves = (first.loaded || graph[first.value].is<Concat>()) &&
                          std::all_of(uses.begin() + 1, uses.end(), is_view) &&
                          std::ranges::count(uses, true, &Use::stored) == 1;
  return only_moves ? &first : nullptr;
}

bool Fusion::scatters(const Graph& graph) const {
  return uses.back().stored && graph[uses.back().value].is<Scatter>();
}

DType Partition::stored_dtype(const Graph& graph, Value value) const {
  return storage[value] == Storage::compute_type ? compute_type(graph[value].dtype)
                                                 : graph[value].dtype;
}

Value Partition::source_of(const Graph& graph, Value value) const {
  while (graph[value].is_view() && storage[value] == Storage::none)
    value = graph[value].operands[0];
  return value;
}

std::vector<Value> Partition::reads_of(const Graph& graph, const Fusion& fusion) const {
  std::vector<Value> reads;
  for (const Use& use : fusion.uses) {
    if (use.loaded) {
      reads.push_back(use.value);
      continue;
    }
    for (const Value whole : whole_operands(graph[use.value]))
      reads.push_back(source_of(graph, whole));
  }
  return reads;
}

std::span<const Value> whole_operands(const Node& node) {
  if (node.is<Gather, Resample, Concat, Contract, Opaque>()) return node.operands;
  const bool has_table = node.is<Apply>() && node.as<Apply>()->touches == Apply::Touches::table;
  return std::span(node.operands).first(has_table || node.is<Scatter>() ? 1 : 0);
}

std::span<const Value> fused_operands(const Node& node, bool in_one_pass) {
  if (node.is<Reduce>()) return std::span(node.operands).subspan(in_one_pass ? 1 : 0, 1);
  if (node.is<Output>()) return {};
  return std::span(node.operands).subspan(whole_operands(node).size());
}

Demand Demand::of(const Graph& graph, const Fusion& fusion) {
  Demand demand;
  std::vector<std::size_t> sweeps_before;
  sweeps_before.reserve(fusion.uses.size());
  for (const Use& use : fusion.uses) {
    demand.add(graph[use.value], use.loaded);
    demand.stores += use.stored ? 1 : 0;
    std::size_t before = 0;
    for (const std::size_t operand : use.operands)
      before = std::max(before, sweeps_before[operand]);
    demand.looks_up |=
        before > 0 && touches(graph[use.value], use.loaded) != Apply::Touches::nothing;
    // What there is one of for each row is computed between the sweeps.
    const bool reduces = !use.loaded && graph[use.value].is<Reduce>();
    if (reduces || (use.stored && element_count(graph[use.value].shape) == use.at.size()))
      demand.sweeps = std::max(demand.sweeps, before + 1);
    sweeps_before.push_back(before + (reduces ? 1 : 0));
  }
  return demand;
}

void Demand::add(const Node& node, bool loaded) {
  if (loaded || node.is<Iota, Gather, Concat>()) {
    ++loads;
    views += loaded ? 1 : node.operands.size() + 1;
  } else if (const auto* resample = node.as<Resample>()) {
    // An axis has a view for its coordinates, and about as many arguments again for its rule.
    ++loads;
    views += 2 * resample->axes.size() + 2;
    numbers += 6 * resample->axes.size();
    looks_up = true;
  } else if (node.is<Number, Scatter>()) {
    ++numbers;  // A Scatter's is the stride of its axis.
  } else if (!node.is_view()) {
    ++nodes;
  }
  if (const Apply::Touches touched = touches(node, loaded); touched != Apply::Touches::nothing) {
    (touched == Apply::Touches::table ? looks_up : checks) = true;
    ++numbers;  // The address of its table, or of the fault.
  }
}

bool Demand::suits(Fusion::Family family, std::size_t rank) const {
  const Capacity& capacity = family == Fusion::Family::map      ? map_capacity
                             : family == Fusion::Family::reduce ? reduce_capacity
                                                                : epilogue_capacity;
  // A view takes an address and a stride for each run of axes. Cutting the axes into a tile's sides
  // or a reduction's rows adds a few more. The divisor of each range of axes takes three, once.
  const std::size_t for_view = std::min(2 * rank + 1, rank + 6);
  const std::size_t ranges = std::min(rank * (rank + 1) / 2, (views + stores) * rank);
  const std::size_t words =
      capacity.own_words + (views * for_view + numbers) * sweeps + stores * for_view + 3 * ranges;
  return (capacity.looks_up || (!looks_up && (capacity.checks || !checks))) &&
         loads <= capacity.loads && stores <= capacity.stores && nodes <= capacity.nodes &&
         sweeps <= capacity.sweeps && words * sizeof(std::uint64_t) <= limits::argument_bytes;
}

}  // namespace kiln::passes
