#include "runtime/passes/fuse_prologues.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/space.h"
#include "runtime/passes/task_merger.h"

namespace kiln::passes {
namespace {

/// So that the arguments of a prologue and an epilogue together have room.
constexpr std::size_t most_streamed_views = 16;
constexpr std::size_t most_streamed_rank = 8;

bool can_be_prologue(const MapProblem& map) {
  const auto is_strided = [](const Load& load) {
    return load.is_plain() && load.view().group == 1;
  };
  return map.outputs.size() == 1 && !map.is_copy() && map.expression.shifts.empty() &&
         !map.expression.looks_up() && !map.inputs.empty() &&
         map.inputs.size() <= prologue_capacity.loads &&
         map.expression.terms.size() <= prologue_capacity.nodes &&
         std::ranges::all_of(map.inputs, is_strided);
}

IndexMap map_of(const Dims& shape, const View& view) { return {shape, view.strides, view.offset}; }

/// Sorts the axes into the batch, m, n and k.
void group_axes(StreamedProblem& problem, std::size_t kept, const Dims& weight_strides) {
  std::vector<std::size_t> order;
  const auto append = [&](const auto& belongs) {
    const std::size_t begin = order.size();
    for (std::size_t axis = 0; axis < problem.shape.size(); ++axis) {
      if (belongs(axis) && std::ranges::count(order, axis) == 0) order.push_back(axis);
    }
    return contraction::AxisGroup{begin, order.size()};
  };
  problem.batch = append([&](std::size_t axis) {
    return axis < kept && weight_strides[axis] != 0 && problem.rows.strides[axis] != 0;
  });
  problem.m = append([&](std::size_t axis) { return axis < kept && weight_strides[axis] == 0; });
  problem.n = append([&](std::size_t axis) { return axis < kept; });
  problem.k = append([](std::size_t /*axis*/) { return true; });
  reorder_axes(problem.shape, problem.views(), order);
}

/// The product, with the map in place of one operand. Nothing unless the map's inputs have strides
/// over the product's space, once that is split.
std::optional<StreamedProblem> with_prologue(const ContractProblem& product, std::size_t operand,
                                             const MapProblem& map) {
  const contraction::Addressing weights(product.operands.at(operand), product.shape);
  const contraction::Addressing rows(product.operands.at(1 - operand), product.shape);
  if (weights.is_guarded() || rows.is_guarded()) return std::nullopt;
  const IndexMap stored = map_of(product.shape, weights.data());
  std::optional<IndexMap> index =
      inverse(map_of(map.shape, map.outputs[0]), element_count(map.shape));
  if (index) index = compose(stored, *index);
  if (!index) return std::nullopt;

  StreamedProblem problem{.shape = product.shape,
                          .rows = rows.data(),
                          .prologue = map.expression,
                          .inputs = product.inputs,
                          .outputs = product.outputs,
                          .expression = product.expression};
  std::erase(problem.shape, 1);
  std::vector<IndexMap> maps;
  for (const Load& load : map.inputs) {
    const std::optional<IndexMap> read = compose(*index, map_of(map.shape, load.view()));
    const std::optional<Dims> finer =
        read ? common_refinement(problem.shape, read->shape) : std::nullopt;
    if (!finer) return std::nullopt;
    problem.shape = *finer;
    maps.push_back(*read);
  }
  for (View* view : problem.views())
    view->strides = strides_over(map_of(product.shape, *view), problem.shape).value();
  for (std::size_t i = 0; i < maps.size(); ++i) {
    View& view = problem.prologue_inputs.emplace_back(map.inputs[i]).views[0];
    view.offset = maps[i].offset;
    view.strides = strides_over(maps[i], problem.shape).value();
  }
  if (problem.views().size() > most_streamed_views || problem.shape.size() > most_streamed_rank)
    return std::nullopt;

  const std::int64_t results = contraction::AxisGroup{0, product.kept}.size(product.shape);
  std::size_t kept = 0;
  while (contraction::AxisGroup{0, kept}.size(problem.shape) < results) ++kept;
  group_axes(problem, kept, strides_over(stored, problem.shape).value());
  return problem;
}

}  // namespace

Tasks fuse_prologues(Tasks tasks, const Target& target, const Tunings& tunings) {
  const auto pays = [&](const Problem& /*map*/, const Problem& product, const Problem& both) {
    return streaming_pays(std::get<StreamedProblem>(both), std::get<ContractProblem>(product),
                          target);
  };
  TaskMerger merger(std::move(tasks), tunings, pays);
  for (std::size_t task = 0; task < merger.size(); ++task) {
    const auto* product = std::get_if<ContractProblem>(&merger.problem(task));
    for (std::size_t operand = 2; product != nullptr && operand-- > 0;) {
      const auto merge = [&](const Problem& writer) -> std::optional<Problem> {
        const auto* map = std::get_if<MapProblem>(&writer);
        if (map == nullptr || !can_be_prologue(*map)) return std::nullopt;
        return with_prologue(*product, operand, *map);
      };
      if (merger.merge_writer(product->operands.at(operand).tensor.view, task, merge)) break;
    }
  }
  return std::move(merger).finish();
}

}  // namespace kiln::passes
