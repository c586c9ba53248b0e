#include "runtime/families/map/map.h"

#include "runtime/families/map/emit.h"
#include "runtime/families/map/resampled_load.h"
#include "runtime/families/space.h"

namespace kiln {

std::vector<View*> MapProblem::views() {
  std::vector<View*> all;
  for (View& view : outputs) all.push_back(&view);
  for (Load& load : inputs) {
    for (View& view : load.views) all.push_back(&view);
  }
  return all;
}

bool MapProblem::is_copy() const {
  using Kind = Expression::Term::Kind;
  const auto changes_nothing = [&](const Expression::Term& term) {
    return (term.kind == Kind::load || term.kind == Kind::convert) &&
           term.dtype == outputs[0].dtype;
  };
  return inputs.size() == 1 && inputs[0].is_plain() && outputs.size() == 1 &&
         expression.shifts.empty() && std::ranges::all_of(expression.terms, changes_nothing);
}

MapProblem copy_problem(const Dims& shape, const View& from, const View& to) {
  using Kind = Expression::Term::Kind;
  const Expression conversion{
      {{Kind::load, from.dtype}, {.kind = Kind::convert, .dtype = to.dtype, .operands = {0}}},
      {},
      {1}};
  return {shape, {{{from}}}, {to}, conversion};
}

Kernel plan_map(MapProblem problem, const Planning& planning) {
  simplify_space(problem.shape, problem.views());
  const bool narrow_indices =
      fits_32_bits(problem.shape, problem.views()) && fits_32_bits(problem.inputs) &&
      std::ranges::all_of(
          problem.expression.shifts,
          [](const Expression::Shift& shift) { return fits_32_bits(std::abs(shift.stride)); }) &&
      std::ranges::all_of(problem.inputs, [&](const Load& load) {
        return load.kind != Load::Kind::resampled ||
               ResampledLoad(load, problem.shape).fits_32_bits();
      });
  if (const std::optional<SwathsConfig> config = choose_swaths_config(problem, planning))
    return emit_swaths(problem, *config, narrow_indices, planning);
  if (const std::optional<TransposeConfig> config = choose_transpose_config(problem, planning)) {
    reorder_axes(problem.shape, problem.views(), config->axis_order);
    return emit_transpose(problem, *config, narrow_indices, planning);
  }
  return emit_map(problem, choose_map_config(problem, planning), narrow_indices, planning);
}

}  // namespace kiln
