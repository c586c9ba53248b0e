#include "runtime/passes/strides.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/problem.h"

namespace kiln::passes {
namespace {

using Family = Fusion::Family;

/// Each is tried against every reader.
constexpr std::size_t most_candidates = 3;

bool needs_row_major(const Node& reader) {
  return reader.is<Apply>() || (reader.is<Opaque>() && !takes_strides(reader.as<Opaque>()->call));
}

/// The copies that a reader would have to make of a value. Each comes with the strides that would
/// save it, if there are any, and if the value is now row-major.
std::vector<std::optional<IndexMap>> copies_of(Value value, const Fusion& reader,
                                               const Placement& placement) {
  const Graph& graph = placement.graph();
  const std::int64_t size = element_count(graph[value].shape);
  const auto is_view_of_value = [&](Value operand) {
    return placement.partition().source_of(graph, operand) == value;
  };
  std::vector<std::optional<IndexMap>> copies;
  const auto add_copy = [&](Value operand) {
    const std::optional<Place> place = placement.through_views(operand);
    copies.push_back(place ? inverse(place->map, size) : std::nullopt);
  };
  for (const Use& use : reader.uses) {
    const Node& node = graph[use.value];
    if (use.loaded || std::ranges::none_of(whole_operands(node), is_view_of_value)) continue;
    if (!node.is<Contract>()) {
      for (const Value operand : whole_operands(node)) {
        if (is_view_of_value(operand) && !placement.whole(operand, needs_row_major(node)))
          add_copy(operand);
      }
      continue;
    }
    std::vector<Value> copied;
    const auto problem = std::get<ContractProblem>(describe(reader, placement, [&](Value operand) {
      return imagined_copies(placement)(copied.emplace_back(operand));
    }));
    for (std::size_t i = 0; i < 2; ++i) {
      const Placed& tensor = problem.operands.at(i).tensor;
      if (!is_view_of_value(node.operands[i])) continue;
      if (std::ranges::count(copied, node.operands[i]) > 0) {
        add_copy(node.operands[i]);
      } else if (std::optional<Dims> wanted = wanted_strides(problem, i)) {
        copies.push_back(strides_behind({tensor.shape, tensor.view.strides, tensor.view.offset},
                                        std::move(*wanted), size));
      }
    }
  }
  return copies;
}

/// For a reader that pads or resizes the value: its axes in the order in which the result is
/// stored.
std::optional<IndexMap> in_order_of_resampled(const Fusion& reader, Value value,
                                              const Placement& placement) {
  const Graph& graph = placement.graph();
  const auto resample = std::ranges::find_if(reader.uses, [&](const Use& use) {
    const Node& node = graph[use.value];
    return !use.loaded && node.is<Resample>() && node.operands[0] == value && use.at.is_identity();
  });
  if (resample == reader.uses.end()) return std::nullopt;
  const auto store = std::ranges::find_if(reader.uses, [&](const Use& use) {
    return use.stored && use.at.is_identity() &&
           graph[use.value].shape == graph[resample->value].shape;
  });
  const std::optional<View> view =
      store != reader.uses.end() ? placement.whole(store->value, false) : std::nullopt;
  return view ? std::optional(compact({graph[value].shape, view->strides})) : std::nullopt;
}

/// The strides that let a reader load the value in the order in which it stores.
std::optional<IndexMap> in_order_of(const Fusion& reader, Value value, const Placement& placement,
                                    bool keeps_padding) {
  const Graph& graph = placement.graph();
  const Dims& shape = graph[value].shape;
  if (reader.family == Family::opaque) {
    const Node& node = graph[reader.uses[0].value];
    if (node.operands[0] != value || shape.size() != node.shape.size()) return std::nullopt;
    return compact({shape, placement.whole(reader.uses[0].value, false).value().strides});
  }
  const auto load = std::ranges::find(reader.uses, value, &Use::value);
  if (load == reader.uses.end()) return in_order_of_resampled(reader, value, placement);
  const std::optional<IndexMap> back = inverse(load->at, element_count(shape));
  const auto store = std::ranges::find_if(reader.uses, [&](const Use& use) {
    return use.stored && element_count(graph[use.value].shape) == element_count(shape);
  });
  if (!back || store == reader.uses.end()) return std::nullopt;
  std::optional<IndexMap> map = compose(*back, store->at);
  if (map) map = compose(*map, placement.place_of(store->value).map);
  if (!map) return std::nullopt;
  // Padded lines are kept, so that the reader can write over them. Larger gaps are another's.
  const Reach reach = reach_of(map->shape, map->strides);
  const bool is_padded =
      map->offset == 0 && reach.begin == 0 && reach.end < map->size() + map->size() / 8;
  return keeps_padding && is_padded ? *map : compact(*map);
}

/// For an output of pooling, which is quick only if all its tensors have one order.
std::optional<IndexMap> in_order_of_input(const Fusion& writer, Value value,
                                          const Placement& placement) {
  const Node& node = placement.graph()[writer.uses[0].value];
  if (writer.family != Family::opaque || !std::holds_alternative<Pooling>(node.as<Opaque>()->call))
    return std::nullopt;
  const Dims& shape = placement.graph()[value].shape;
  const std::optional<View> input = placement.whole(node.operands[0], false);
  if (!input || input->strides.size() != shape.size() || std::ranges::count(input->strides, 0) > 0)
    return std::nullopt;
  return compact({shape, input->strides});
}

}  // namespace

std::optional<IndexMap> strides_behind(IndexMap view, Dims strides, std::int64_t size) {
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = 1;
  }
  const std::optional<IndexMap> back = inverse(view, size);
  return back ? compose(*back, {view.shape, std::move(strides)}) : std::nullopt;
}

bool suits_users(Value value, const Users& users, const Placement& placement,
                 const Target& target) {
  const auto can_follow = [&](const Fusion* fusion) {
    if (fusion->family == Family::opaque) return true;
    const Demand demand = Demand::of(placement.graph(), *fusion);
    return placement.addresses(*fusion).misfits.empty() && has_room(*fusion, demand, placement) &&
           holds_rows(*fusion, demand, placement, target);
  };
  const Node& writer = placement.graph()[users.writer->uses[0].value];
  if (users.writer->family == Family::opaque && !placement.whole(value, needs_row_major(writer)))
    return false;
  return can_follow(users.writer) && std::ranges::all_of(users.readers, can_follow);
}

IndexMap choose_strides(Value value, const Users& users, Placement& placement,
                        const Target& target) {
  const IndexMap row_major = placement.place_of(value).map;
  std::vector<IndexMap> candidates;
  const auto offer = [&](const std::optional<IndexMap>& map) {
    if (map && *map != row_major && candidates.size() < most_candidates &&
        std::ranges::count(candidates, *map) == 0)
      candidates.push_back(*map);
  };
  std::size_t fewest = 0;
  for (const Fusion* reader : users.readers) {
    const std::vector<std::optional<IndexMap>> copies = copies_of(value, *reader, placement);
    std::ranges::for_each(copies, offer);
    fewest += copies.size();
  }
  // A product takes an operand either way round, and the writer then need not transpose.
  std::stable_partition(candidates.begin(), candidates.end(), [](const IndexMap& map) {
    return !map.strides.empty() && map.strides.back() == 1;
  });
  // A reduction is quick only along its rows, so it is turned only to save a copy.
  if (users.writer->family != Family::reduce) {
    for (const Fusion* reader : users.readers)
      offer(in_order_of(*reader, value, placement, users.writer->family == Family::contract));
  }
  offer(placement.expected(value));
  offer(in_order_of_input(*users.writer, value, placement));

  const IndexMap* best = &row_major;
  for (const IndexMap& candidate : candidates) {
    placement.set_place(value, Place{placement.next_buffer(), candidate});
    if (!suits_users(value, users, placement, target)) continue;
    std::size_t copies = 0;
    for (const Fusion* reader : users.readers)
      copies += copies_of(value, *reader, placement).size();
    if (copies < fewest || (copies == fewest && best == &row_major)) {
      best = &candidate;
      fewest = copies;
    }
  }
  placement.set_place(value, std::nullopt);
  return *best;
}

}  // namespace kiln::passes
