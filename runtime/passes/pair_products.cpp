#include "runtime/passes/pair_products.h"

#include <algorithm>

#include "runtime/passes/task_merger.h"

namespace kiln::passes {
namespace {

using Term = Expression::Term;

/// Of both epilogues together, so that their arguments have room.
constexpr std::size_t most_paired_views = 12;
constexpr std::size_t most_paired_terms = 128;

bool are_indexed_alike(const GemmOperand& a, const GemmOperand& b) {
  return !a.ragged && !b.ragged && a.coordinates == b.coordinates &&
         a.tensor.shape == b.tensor.shape && a.tensor.view.strides == b.tensor.view.strides &&
         a.tensor.view.dtype == b.tensor.view.dtype;
}

/// Which of their operands two products have in common, if the others are twins.
std::optional<std::size_t> common_operand(const ContractProblem& first,
                                          const ContractProblem& second) {
  if (first.twin || second.twin || first.shape != second.shape || first.kept != second.kept ||
      first.tf32 != second.tf32 ||
      !std::ranges::equal(first.operands, second.operands, are_indexed_alike))
    return std::nullopt;
  for (std::size_t operand = 0; operand < 2; ++operand) {
    if (first.operands.at(operand).tensor.view == second.operands.at(operand).tensor.view)
      return operand;
  }
  return std::nullopt;
}

bool have_room(const ContractProblem& first, const ContractProblem& second) {
  return first.inputs.size() + second.inputs.size() + second.outputs.size() <= most_paired_views &&
         first.expression.terms.size() + second.expression.terms.size() <= most_paired_terms &&
         std::ranges::all_of(first.inputs, &Load::is_plain) &&
         std::ranges::all_of(second.inputs, &Load::is_plain);
}

/// `second` has the result of `first` as its input of this number.
ContractProblem paired(const ContractProblem& first, const ContractProblem& second,
                       std::size_t input, std::size_t common) {
  ContractProblem both = second;
  both.operands = {first.operands.at(common), first.operands.at(1 - common)};
  both.twin = second.operands.at(1 - common).tensor.view;
  both.inputs = {first.inputs[0], second.inputs[0]};
  both.expression = {};
  Expression& merged = both.expression;
  const auto append = [&](const ContractProblem& part, std::size_t sums) {
    const std::size_t start = append_terms(merged, part.expression, 0);
    for (Term& term : std::span(merged.terms).subspan(start)) {
      if (term.kind != Term::Kind::load) continue;
      if (&part == &second && term.index == input) {
        term = {.kind = Term::Kind::convert,
                .dtype = term.dtype,
                .operands = {first.expression.results[0]}};
      } else if (term.index == 0) {
        term.index = sums;
      } else {
        both.inputs.push_back(part.inputs[term.index]);
        term.index = both.inputs.size() - 1;
      }
    }
  };
  append(first, 0);
  append(second, 1);
  for (const std::size_t result : second.expression.results)
    merged.results.push_back(first.expression.terms.size() + result);
  return both;
}

}  // namespace

Tasks pair_products(Tasks tasks, const Target& target, const Tunings& tunings) {
  const auto pays = [&](const Problem& first, const Problem& second, const Problem& both) {
    return pairing_pays(std::get<ContractProblem>(both), std::get<ContractProblem>(first),
                        std::get<ContractProblem>(second), target);
  };
  TaskMerger merger(std::move(tasks), tunings, pays);
  for (std::size_t task = 0; task < merger.size(); ++task) {
    const auto* second = std::get_if<ContractProblem>(&merger.problem(task));
    for (std::size_t input = 1; second != nullptr && input < second->inputs.size(); ++input) {
      const View& read = second->inputs[input].view();
      const auto merge = [&](const Problem& writer) -> std::optional<Problem> {
        const auto* first = std::get_if<ContractProblem>(&writer);
        const std::optional<std::size_t> common =
            first != nullptr ? common_operand(*first, *second) : std::nullopt;
        if (!common || first->outputs != std::vector{read} || !have_room(*first, *second))
          return std::nullopt;
        return paired(*first, *second, input, *common);
      };
      if (merger.merge_writer(read, task, merge)) break;
    }
  }
  return std::move(merger).finish();
}

}  // namespace kiln::passes
