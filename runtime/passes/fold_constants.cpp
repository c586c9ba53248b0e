#include "runtime/passes/fold_constants.h"

#include <unordered_set>

#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/passes/constants/split.h"
#include "runtime/passes/ir_names.h"
#include "runtime/passes/pipeline.h"
#include "runtime/passes/strides.h"

namespace kiln::passes {
namespace {

using constants::Split;

/// The layout of a constant under which a product's operand, which is a view of it, has `wanted`.
std::optional<Dims> strides_for_operand(const TensorSpec& constant, const Placed& operand,
                                        Dims wanted) {
  std::optional<IndexMap> map =
      strides_behind({operand.shape, operand.view.strides, operand.view.offset}, std::move(wanted),
                     element_count(constant.shape));
  if (map) map = compose({constant.shape, constant.strides, -reach_of(constant).begin}, *map);
  return map ? strides_over(*map, constant.shape) : std::nullopt;
}

}  // namespace

Folding::Folding(Program longest, std::optional<Program> shortest, constants::Frozen frozen,
                 const Target& target)
    : frozen_(std::move(frozen)) {
  const Split split(std::move(longest), frozen_);
  std::optional<Split> probe;
  std::unordered_set<std::string> in_both;
  if (shortest) probe.emplace(std::move(*shortest), frozen_);
  for (Value value = 0; probe && value < probe->program().graph.size(); ++value)
    in_both.insert(probe->census().digest(value));

  std::vector<Value> values;
  const auto adding_from = [&](const Split& source) {
    return [&](Value value) {
      const auto [known, is_new] = numbers_.emplace(source.census().digest(value), values.size());
      if (is_new) {
        const Node& node = source.program().graph[value];
        const auto* input = node.as<Input>();
        constants_.push_back(
            input != nullptr ? Constant{std::get<TensorSpec>(source.program().inputs[input->index]),
                                        input->index - frozen_.first_constant}
                             : Constant{normalise({node.dtype, node.shape}), std::nullopt});
        values.push_back(value);
      }
      return frozen_.first_constant + known->second;
    };
  };
  Program body =
      split.body([&](const std::string& digest) { return !probe || in_both.contains(digest); },
                 adding_from(split));
  choose_layouts(with_constants(std::move(body)), target);

  std::vector<constants::Wanted> wanted;
  for (std::size_t i = 0; i < constants_.size(); ++i) {
    if (!constants_[i].original) wanted.push_back({i, values[i], constants_[i].spec});
  }
  preludes_ = constants::write_preludes(split.program(), frozen_, wanted);
  // It may need further originals.
  if (probe)
    probe->body([&](const std::string& digest) { return numbers_.contains(digest); },
                adding_from(*probe));
}

Program Folding::with_constants(Program body) const {
  for (const Constant& constant : constants_) body.inputs.emplace_back(constant.spec);
  return body;
}

/// The first product that reads a constant decides.
void Folding::choose_layouts(const Program& body, const Target& target) {
  Inspection inspection;
  std::vector<bool> is_decided(constants_.size());
  for (const Task& task : plan_tasks(body, target, inspection).tasks) {
    const auto* product = std::get_if<ContractProblem>(&task.problem);
    for (std::size_t side = 0; product != nullptr && side < 2; ++side) {
      const Placed& operand = product->operands.at(side).tensor;
      const std::size_t number = operand.view.buffer - frozen_.first_constant;
      if (number >= constants_.size() || is_decided[number]) continue;
      is_decided[number] = true;
      const TensorSpec& spec = constants_[number].spec;
      std::optional<Dims> strides = best_strides(*product, side);
      if (strides) strides = strides_for_operand(spec, operand, std::move(*strides));
      if (strides)
        constants_[number] = {normalise({spec.dtype, spec.shape, *strides}), std::nullopt};
    }
  }
}

Program Folding::body(Program lowered) const {
  const Split split(std::move(lowered), frozen_);
  const auto input_for = [&](Value value) {
    const auto known = numbers_.find(split.census().digest(value));
    if (known == numbers_.end())
      reject(
          "a constant was folded in the same way at both ends of the range, but is needed as it "
          "was at these lengths; make it an input, or narrow the range");
    return frozen_.first_constant + known->second;
  };
  return with_constants(
      split.body([&](const std::string& digest) { return numbers_.contains(digest); }, input_for));
}

}  // namespace kiln::passes
