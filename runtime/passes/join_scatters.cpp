// The joined task runs over the map's space. The scatter is broadcast along one more axis to fill
// that, and is dropped everywhere but at the start of the axis.

#include "runtime/passes/join_scatters.h"

#include <algorithm>
#include <bit>

#include "runtime/core/layout.h"
#include "runtime/ops/formula/functors.h"
#include "runtime/passes/task_merger.h"

namespace kiln::passes {
namespace {

using Term = Expression::Term;

/// Up to here, an H100 has a thread for each pack, and so the repeated work takes no time.
constexpr std::int64_t most_joined_elements = 1 << 18;
/// So that the arguments of both have room.
constexpr std::size_t most_joined_views = 32;
constexpr std::size_t most_joined_terms = 128;
constexpr std::size_t most_joined_rank = 5;
/// In tasks. The earlier of the two is delayed, and its inputs live for so much longer.
constexpr std::size_t furthest_partner = 8;

bool is_small_and_simple(const MapProblem& map) {
  return element_count(map.shape) <= most_joined_elements && map.expression.tables.empty() &&
         std::ranges::count(map.inputs, Load::Kind::resampled, &Load::kind) == 0;
}

void refine(MapProblem& map, const Dims& shape) {
  for (View* view : map.views())
    view->strides = strides_over({map.shape, view->strides}, shape).value();
  map.shape = shape;
}

/// Repeats it along a new axis, and gives an iota of the place along that.
View repeat(MapProblem& map, std::size_t axis, std::int64_t count) {
  const auto insert = [&](Dims& dims, std::int64_t value) {
    dims.insert(dims.begin() + static_cast<std::ptrdiff_t>(axis), value);
  };
  View place{.dtype = DType::int64, .buffer = no_buffer, .strides = Dims(map.shape.size())};
  insert(place.strides, 1);
  insert(map.shape, count);
  for (View* view : map.views()) insert(view->strides, 0);
  return place;
}

std::size_t add_term(Expression& expression, Term term) {
  expression.terms.push_back(std::move(term));
  return expression.terms.size() - 1;
}

std::size_t add_integer(Expression& expression, std::int64_t value) {
  expression.numbers.push_back({DType::int64, std::bit_cast<std::uint64_t>(value)});
  return add_term(expression, {Term::Kind::number, DType::int64, expression.numbers.size() - 1});
}

/// The scatter then writes only where the iota is 0.
void drop_repeats(MapProblem& scatter, const View& place) {
  Expression& expression = scatter.expression;
  scatter.inputs.push_back({{place}});
  const std::size_t number =
      add_term(expression, {Term::Kind::load, DType::int64, scatter.inputs.size() - 1});
  const std::size_t is_repeat = add_term(
      expression, {.kind = Term::Kind::convert, .dtype = DType::boolean, .operands = {number}});
  const std::size_t dropped = add_integer(expression, ir::Scatter::dropped);
  for (Expression::Shift& shift : expression.shifts) {
    shift.term = add_term(expression, {.kind = Term::Kind::apply,
                                       .dtype = DType::int64,
                                       .functor = ops::logic("where"),
                                       .operands = {is_repeat, dropped, shift.term}});
  }
}

/// They have one shape. The map's outputs come first, and are shifted by nothing.
MapProblem side_by_side(MapProblem map, const MapProblem& scatter) {
  Expression& both = map.expression;
  const std::size_t no_shift = add_integer(both, 0);
  both.shifts.assign(map.outputs.size(), {no_shift, 0});
  const std::size_t terms = append_terms(both, scatter.expression, map.inputs.size());
  for (const std::size_t result : scatter.expression.results)
    both.results.push_back(terms + result);
  for (const auto& [term, stride] : scatter.expression.shifts)
    both.shifts.push_back({terms + term, stride});
  std::ranges::copy(scatter.inputs, std::back_inserter(map.inputs));
  std::ranges::copy(scatter.outputs, std::back_inserter(map.outputs));
  return map;
}

std::optional<Problem> joined(MapProblem map, MapProblem scatter) {
  const std::int64_t size = element_count(map.shape);
  if (size % element_count(scatter.shape) != 0 ||
      map.views().size() + scatter.views().size() > most_joined_views ||
      map.expression.terms.size() + scatter.expression.terms.size() > most_joined_terms)
    return std::nullopt;
  const std::int64_t count = size / element_count(scatter.shape);
  for (std::size_t axis = 0; axis < scatter.shape.size(); ++axis) {
    MapProblem repeated = scatter;
    if (count > 1) drop_repeats(repeated, repeat(repeated, axis, count));
    const std::optional<Dims> shape = common_refinement(map.shape, repeated.shape);
    if (!shape || shape->size() > most_joined_rank) continue;
    refine(map, *shape);
    refine(repeated, *shape);
    return side_by_side(std::move(map), repeated);
  }
  return std::nullopt;
}

}  // namespace

Tasks join_scatters(Tasks tasks, const Tunings& tunings) {
  const std::size_t first_temporary = tasks.first_temporary;
  const auto is_temporary = [&](const View& view) { return view.buffer >= first_temporary; };
  const auto merge = [&](const Problem& first, const Problem& second) -> std::optional<Problem> {
    const auto* map = std::get_if<MapProblem>(&first);
    const auto* scatter = std::get_if<MapProblem>(&second);
    if (map == nullptr || scatter == nullptr) return std::nullopt;
    if (scatter->expression.shifts.empty()) std::swap(map, scatter);
    // A task that scatters updates nothing in place, which an output of the plan may need.
    if (!map->expression.shifts.empty() || scatter->expression.shifts.empty() || map->is_copy() ||
        !std::ranges::all_of(map->outputs, is_temporary) || !is_small_and_simple(*map) ||
        !is_small_and_simple(*scatter))
      return std::nullopt;
    return joined(*map, *scatter);
  };
  TaskMerger merger(std::move(tasks), tunings, [](const auto&... /*problems*/) { return true; });
  for (std::size_t task = 0; task < merger.size(); ++task) {
    for (std::size_t back = 1; back <= std::min(task, furthest_partner); ++back) {
      if (merger.merge_readers(task - back, task, merge)) break;
    }
  }
  return std::move(merger).finish();
}

}  // namespace kiln::passes
