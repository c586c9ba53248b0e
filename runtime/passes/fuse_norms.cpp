#include "runtime/passes/fuse_norms.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/space.h"
#include "runtime/passes/task_merger.h"

namespace kiln::passes {
namespace {

/// A row, a residual, a gain and a bias. Every block loads them all, and computes every term.
constexpr std::size_t most_norm_inputs = 4;
constexpr std::size_t most_norm_terms = 48;
/// So that the arguments of the prologue and the epilogue together have room.
constexpr std::size_t most_views_after_norm = 12;

bool is_dense_row(const Dims& shape, const View& view) {
  const std::vector<Run> runs = runs_of(shape, view.strides);
  return runs.size() == 1 && runs[0].stride == 1;
}

/// For a reduction over all its axes: whether all that it writes is this operand.
bool makes_row(const ReduceProblem& norm, const Placed& operand) {
  const auto is_simple = [&](const Load& load) {
    return load.is_plain() && !load.view().is_iota() &&
           (norm.is_per_row(load.view()) || is_dense_row(norm.shape, load.view()));
  };
  const View& output = norm.outputs[0];
  return norm.outputs.size() == 1 && is_dense_row(norm.shape, output) && output.offset == 0 &&
         operand.view.offset == 0 && element_count(norm.shape) == element_count(operand.shape) &&
         norm.inputs.size() <= most_norm_inputs && std::ranges::all_of(norm.inputs, is_simple) &&
         norm.expression.terms.size() <= most_norm_terms && !norm.expression.looks_up();
}

std::optional<Problem> after_norm(ContractProblem product, std::size_t operand,
                                  const ReduceProblem& norm) {
  Placed& row = product.operands.at(operand).tensor;
  const std::int64_t k =
      contraction::AxisGroup{product.kept, product.shape.size()}.size(product.shape);
  if (!makes_row(norm, row) || element_count(norm.shape) != k ||
      product.epilogue_views().size() > most_views_after_norm)
    return std::nullopt;
  product.prologue = norm;
  product.prologue->outputs[0].buffer = row.view.buffer = shared_buffer;
  return product;
}

}  // namespace

Tasks fuse_norms(Tasks tasks, const Target& target, const Tunings& tunings) {
  const auto pays = [&](const Problem& /*norm*/, const Problem& /*product*/, const Problem& both) {
    return prologue_pays(std::get<ContractProblem>(both), target);
  };
  TaskMerger merger(std::move(tasks), tunings, pays);
  for (std::size_t task = 0; task < merger.size(); ++task) {
    const auto* product = std::get_if<ContractProblem>(&merger.problem(task));
    for (std::size_t operand = 0; product != nullptr && operand < 2; ++operand) {
      const auto merge = [&](const Problem& writer) -> std::optional<Problem> {
        const auto* norm = std::get_if<ReduceProblem>(&writer);
        if (norm == nullptr || norm->kept_rank() > 0) return std::nullopt;
        return after_norm(*product, operand, *norm);
      };
      if (merger.merge_writer(product->operands.at(operand).tensor.view, task, merge)) break;
    }
  }
  return std::move(merger).finish();
}

}  // namespace kiln::passes
