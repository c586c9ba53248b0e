#include "runtime/passes/placement.h"

#include "runtime/core/layout.h"
#include "runtime/passes/expected_strides.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

Place place_in(std::size_t buffer, const TensorSpec& spec) {
  return {buffer, coalesce({spec.shape, spec.strides, -reach_of(spec).begin})};
}

}  // namespace

Placement::Placement(const Program& program, const Partition& partition)
    : program_(program), partition_(partition), places_(program.graph.size()) {
  for (Value value = 0; value < places_.size(); ++value) {
    if (const auto* input = graph()[value].as<Input>())
      places_[value] = place_in(input->index, std::get<TensorSpec>(program.inputs[input->index]));
  }
  for (std::size_t i = 0; i < program.results.size(); ++i)
    places_[program.results[i]] = place_in(program.inputs.size() + i, program.outputs[i]);

  std::vector<std::optional<IndexMap>> given(places_.size());
  for (Value value = 0; value < places_.size(); ++value) {
    if (places_[value]) given[value] = places_[value]->map;
  }
  expected_ = expected_strides(graph(), given);
}

std::size_t Placement::next_buffer() const {
  return program_.inputs.size() + program_.outputs.size() + temporaries_.size();
}

Place Placement::place_of(Value value) const {
  return places_[value]
             ? *places_[value]
             : Place{next_buffer(), IndexMap::identity(element_count(graph()[value].shape))};
}

Place Placement::allocate(DType dtype, IndexMap map) {
  const std::size_t buffer = next_buffer();
  temporaries_.push_back((map.offset + reach_of(map.shape, map.strides).end) *
                         bytes_per_element(dtype));
  return {buffer, std::move(map)};
}

std::optional<Place> Placement::through_views(Value value) const {
  const Value source = partition_.source_of(graph(), value);
  Place place = place_of(source);
  if (source == value) return place;
  std::optional<IndexMap> map = IndexMap::identity(element_count(graph()[value].shape));
  for (; value != source && map; value = graph()[value].operands[0])
    map = compose(*map, IndexMap::of_view(graph(), graph()[value]));
  if (map) map = compose(*map, place.map);
  return map ? std::optional(Place{place.buffer, *map}) : std::nullopt;
}

std::optional<View> Placement::view(const Place& place, DType dtype, const Dims& shape) const {
  std::optional<Dims> strides =
      element_count(shape) == 0 ? row_major_strides(shape) : strides_over(place.map, shape);
  if (!strides) return std::nullopt;
  const std::size_t inputs = program_.inputs.size();
  std::size_t align = widest_access;
  if (place.buffer < inputs) {
    align = std::get<TensorSpec>(program_.inputs[place.buffer]).align;
  } else if (place.buffer < inputs + program_.outputs.size()) {
    align = program_.outputs[place.buffer - inputs].align;
  }
  return View{dtype, place.buffer, align, place.map.offset, std::move(*strides)};
}

std::optional<View> Placement::whole(Value value, bool row_major) const {
  const Node& node = graph()[value];
  const std::optional<Place> place = through_views(value);
  const bool is_in_order = place && (element_count(node.shape) == 0 ||
                                     IndexMap{place->map.shape, place->map.strides}.is_identity());
  if (!place || (row_major && !is_in_order)) return std::nullopt;
  return view(*place, node.dtype, node.shape);
}

std::optional<IndexMap> Placement::memory_of(const Use& use) const {
  const Node& node = graph()[use.value];
  const IndexMap map = place_of(use.value).map;
  if (use.loaded || !node.is<Scatter>()) return map;
  // Where each update would go if it were not shifted.
  const std::optional<Dims> strides = strides_over(map, node.shape);
  if (!strides) return std::nullopt;
  return coalesce({graph()[node.operands[1]].shape, *strides, map.offset});
}

Addresses Placement::addresses(const Fusion& fusion) const {
  Addresses found{fusion.space, std::vector<IndexMap>(fusion.uses.size()), {}};
  std::optional<Demand> demand;
  const auto follow = [&](std::size_t use, std::optional<IndexMap> map) {
    if (map) map = compose(fusion.uses[use].at, *map);
    std::optional<Dims> space = map ? common_refinement(found.space, map->shape) : std::nullopt;
    if (!space) return false;
    // Each further axis takes arguments.
    if (space->size() > found.space.size()) {
      if (!demand) demand = Demand::of(graph(), fusion);
      if (!demand->suits(fusion.family, space->size())) return false;
    }
    found.space = std::move(*space);
    found.maps[use] = std::move(*map);
    return true;
  };
  std::vector<std::size_t> guessed;
  for (std::size_t i = 0; i < fusion.uses.size(); ++i) {
    const Use& use = fusion.uses[i];
    if (!use.loaded && !use.stored) continue;
    found.maps[i] = use.at;
    if (has_place(use.value) || (!use.loaded && graph()[use.value].is<Scatter>())) {
      if (!follow(i, memory_of(use))) found.misfits.push_back(use.value);
    } else if (expected_[use.value]) {
      guessed.push_back(i);
    }
  }
  // Last, so that a guess never makes a misfit of a place.
  for (const std::size_t use : guessed) follow(use, expected_[fusion.uses[use].value]);
  return found;
}

}  // namespace kiln::passes
