#include "runtime/families/contract/phases.h"

#include <algorithm>
#include <utility>

namespace kiln::contraction {
namespace {

/// Keeps `count` indices of an axis, from `first` on.
void narrow_axis(ContractProblem& problem, std::size_t axis, std::int64_t first,
                 std::int64_t count) {
  for (View* view : problem.views()) view->offset += first * view->strides[axis];
  problem.shape[axis] = count;
}

/// Drops the taps that lie beyond the filter's edges. Only a tap moves each such coordinate.
void drop_absent_taps(ContractProblem& phase, GemmOperand& filter) {
  for (std::size_t own = 0; own < filter.coordinates.size(); ++own) {
    const View& at = filter.coordinates[own];
    for (std::size_t axis = phase.kept; axis < phase.shape.size(); ++axis) {
      const auto is_absent = [&](std::int64_t tap) {
        const std::int64_t coordinate = at.offset + tap * at.strides[axis];
        return at.strides[axis] != 0 && (coordinate < 0 || coordinate >= filter.tensor.shape[own]);
      };
      while (is_absent(0)) narrow_axis(phase, axis, 1, phase.shape[axis] - 1);
      while (is_absent(phase.shape[axis] - 1)) --phase.shape[axis];
    }
  }
  filter.ragged = false;
}

/// Each writes its own part of the outputs.
std::vector<ContractProblem> split_phases(const ContractProblem& problem) {
  const std::size_t number = problem.operands[0].ragged ? 0 : 1;
  const Addressing filter(problem.operands.at(number), problem.shape);
  std::vector<ContractProblem> phases = {problem};
  for (std::size_t axis = 0; axis < problem.kept; ++axis) {
    // A phase is a kept axis that moves a guarded coordinate.
    const Dims step = filter.step(axis);
    if (std::count(step.begin() + 1, step.end(), 0) + 1 == std::ssize(step)) continue;
    for (const ContractProblem& whole : std::exchange(phases, {})) {
      for (std::int64_t phase = 0; phase < problem.shape[axis]; ++phase)
        narrow_axis(phases.emplace_back(whole), axis, phase, 1);
    }
  }
  for (ContractProblem& phase : phases) drop_absent_taps(phase, phase.operands.at(number));
  return phases;
}

}  // namespace

bool has_ragged_phases(const ContractProblem& problem) {
  return std::ranges::any_of(problem.operands, [&](const GemmOperand& operand) {
    return operand.ragged && Addressing(operand, problem.shape).is_guarded();
  });
}

Kernels plan_phases(const Gemm& gemm, const Planning& planning, Scratch& scratch) {
  Kernels kernels;
  Tunables untuned;
  for (ContractProblem& phase : split_phases(gemm)) {
    std::ranges::move(
        plan_contract(std::move(phase), {planning.target, planning.exact, untuned}, scratch),
        std::back_inserter(kernels));
  }
  return kernels;
}

}  // namespace kiln::contraction
