#include "runtime/passes/product.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/passes/ir_names.h"

namespace kiln::passes {
namespace {

/// An operand, with a map from the product's flat index to each of its coordinates.
struct IndexedOperand {
  Placed tensor;
  std::vector<IndexMap> coordinates;
};

IndexMap coordinate_map(const Contract& contract, const Iota& coordinate) {
  return {contract.space, coordinate.steps, coordinate.first};
}

/// Whether a coordinate moves only with indices that are kept, and that move the other operand too.
bool counts_batches(const Contract& contract, std::size_t operand, const Iota& coordinate) {
  for (std::size_t index = 0; index < contract.space.size(); ++index) {
    const auto moves = [&](const Iota& other) { return other.steps[index] != 0; };
    if (moves(coordinate) && contract.space[index] > 1 &&
        (index >= contract.kept ||
         std::ranges::none_of(contract.coordinates.at(1 - operand), moves)))
      return false;
  }
  return true;
}

/// For an operand with no strides of its own, such as key heads that are repeated for each group of
/// queries: the same under more axes, with the `space` split to match. Only a batch is split, since
/// a matrix's rows and columns are quicker to copy than to walk in pieces.
std::optional<IndexedOperand> with_batches_split(const Node& node, std::size_t operand,
                                                 const Placement& placement, Dims& space) {
  const Contract& contract = *node.as<Contract>();
  const Node& tensor = placement.graph()[node.operands[operand]];
  const std::optional<Place> place = placement.through_views(node.operands[operand]);
  const std::optional<Dims> refined =
      place ? common_refinement(tensor.shape, place->map.shape) : std::nullopt;
  if (!refined) return std::nullopt;

  IndexedOperand split;
  std::optional<Dims> finer = space;
  auto next = refined->begin();
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const Iota& coordinate = contract.coordinates.at(operand)[axis];
    Dims parts;
    while (element_count(parts) < tensor.shape[axis]) parts.push_back(*next++);
    if (parts.size() <= 1) {
      split.tensor.shape.push_back(tensor.shape[axis]);
      split.coordinates.push_back(coordinate_map(contract, coordinate));
      continue;
    }
    if (!counts_batches(contract, operand, coordinate)) return std::nullopt;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      IndexMap picker{parts, Dims(parts.size())};
      picker.strides[part] = 1;
      const std::optional<IndexMap> map = compose(coordinate_map(contract, coordinate), picker);
      if (!map || !(finer = common_refinement(*finer, map->shape))) return std::nullopt;
      split.tensor.shape.push_back(parts[part]);
      split.coordinates.push_back(*map);
    }
  }
  space = *finer;
  split.tensor.view = placement.view(*place, tensor.dtype, split.tensor.shape).value();
  return split;
}

IndexedOperand index_operand(const Node& node, std::size_t operand, const Placement& placement,
                             const Copier& copy, Dims& space) {
  const Value value = node.operands[operand];
  const std::optional<View> view = placement.whole(value, false);
  if (!view) {
    if (auto split = with_batches_split(node, operand, placement, space)) return std::move(*split);
  }
  IndexedOperand indexed{{placement.graph()[value].shape, view ? *view : copy(value)}, {}};
  for (const Iota& coordinate : node.as<Contract>()->coordinates.at(operand))
    indexed.coordinates.push_back(coordinate_map(*node.as<Contract>(), coordinate));
  return indexed;
}

}  // namespace

ContractProblem with_product(MapProblem epilogue, const Node& node, const Placement& placement,
                             const Copier& copy) {
  const Contract& contract = *node.as<Contract>();
  const Dims summed(contract.space.begin() + static_cast<std::ptrdiff_t>(contract.kept),
                    contract.space.end());
  ContractProblem problem{.shape = epilogue.shape,
                          .tf32 = contract.tf32,
                          .inputs = std::move(epilogue.inputs),
                          .outputs = std::move(epilogue.outputs),
                          .expression = std::move(epilogue.expression)};
  std::ranges::remove_copy(summed, std::back_inserter(problem.shape), 1);
  const std::size_t summed_rank = problem.shape.size() - epilogue.shape.size();
  const std::array operands = {index_operand(node, 0, placement, copy, problem.shape),
                               index_operand(node, 1, placement, copy, problem.shape)};
  problem.kept = problem.shape.size() - summed_rank;

  const Dims kept(problem.shape.begin(),
                  problem.shape.begin() + static_cast<std::ptrdiff_t>(problem.kept));
  for (View* view : problem.epilogue_views()) {
    view->strides = strides_over({epilogue.shape, view->strides}, kept).value();
    view->strides.resize(problem.shape.size());
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    GemmOperand& operand = problem.operands.at(i);
    operand.tensor = operands.at(i).tensor;
    for (const IndexMap& map : operands.at(i).coordinates) {
      operand.coordinates.push_back(
          {DType::int64, no_buffer, 1, map.offset, strides_over(map, problem.shape).value()});
    }
  }
  problem.operands[1].ragged = contract.ragged_b;
  return problem;
}

}  // namespace kiln::passes
