#include "runtime/families/contract/phases.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace kiln::contraction {
namespace {

/// Keeps `count` indices of an axis, from `first` on.
void narrow_axis(ContractProblem& problem, std::size_t axis, std::int64_t first,
                 std::int64_t count) {
  for (View* view : problem.views()) view->offset += first * view->strides[axis];
  problem.shape[axis] = count;
}

std::size_t filter_of(const ContractProblem& problem) { return problem.operands[0].ragged ? 0 : 1; }

bool moves_guard(const Addressing& filter, std::size_t axis) {
  const Dims step = filter.step(axis);
  return std::any_of(step.begin() + 1, step.end(), [](std::int64_t each) { return each != 0; });
}

/// A phase is a kept axis that moves a guarded coordinate of the filter.
std::vector<std::size_t> phase_axes(const ContractProblem& problem) {
  const Addressing filter(problem.operands.at(filter_of(problem)), problem.shape);
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < problem.kept; ++axis) {
    if (moves_guard(filter, axis)) axes.push_back(axis);
  }
  return axes;
}

/// One for each index of these axes, in row-major order.
std::vector<ContractProblem> split(const ContractProblem& problem,
                                   const std::vector<std::size_t>& axes) {
  std::vector<ContractProblem> parts = {problem};
  for (const std::size_t axis : axes) {
    for (const ContractProblem& whole : std::exchange(parts, {})) {
      for (std::int64_t index = 0; index < problem.shape[axis]; ++index)
        narrow_axis(parts.emplace_back(whole), axis, index, 1);
    }
  }
  return parts;
}

/// Whether the first element of a problem's space is within an operand.
bool starts_inside(const GemmOperand& operand) {
  return std::ranges::equal(
      operand.coordinates, operand.tensor.shape,
      [](const View& at, std::int64_t extent) { return at.offset >= 0 && at.offset < extent; });
}

/// Drops the taps that lie beyond the filter's edges. Only a tap moves each such coordinate.
void drop_absent_taps(ContractProblem& phase) {
  const std::size_t number = filter_of(phase);
  GemmOperand& filter = phase.operands.at(number);
  for (std::size_t own = 0; own < filter.coordinates.size(); ++own) {
    const View& at = filter.coordinates[own];
    for (std::size_t axis = phase.kept; axis < phase.shape.size(); ++axis) {
      const auto is_absent = [&](std::int64_t tap) {
        const std::int64_t coordinate = at.offset + tap * at.strides[axis];
        return phase.shape[axis] > 1 && at.strides[axis] != 0 &&
               (coordinate < 0 || coordinate >= filter.tensor.shape[own]);
      };
      while (is_absent(0)) narrow_axis(phase, axis, 1, phase.shape[axis] - 1);
      while (is_absent(phase.shape[axis] - 1)) --phase.shape[axis];
    }
  }
  filter.ragged = false;
  if (starts_inside(filter)) return;
  // A phase with no tap is one product, of two zeros from beyond the edges.
  std::fill(phase.shape.begin() + static_cast<std::ptrdiff_t>(phase.kept), phase.shape.end(), 1);
  GemmOperand& image = phase.operands.at(1 - number);
  image.coordinates[0].offset = image.tensor.shape[0];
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
  for (ContractProblem& phase : split(gemm, phase_axes(gemm))) {
    drop_absent_taps(phase);
    std::ranges::move(
        plan_contract(std::move(phase), {planning.target, planning.exact, untuned}, scratch),
        std::back_inserter(kernels));
  }
  return kernels;
}

std::optional<PhasedGemm> with_phases_as_batch(const Gemm& gemm) {
  constexpr std::int64_t most_taps = 32;
  const std::vector<std::size_t> phases = phase_axes(gemm);
  const AxisGroup taps{gemm.k.begin, gemm.k.end - 1};
  if (gemm.k.begin == gemm.k.end || moves_guard(gemm.addressing(filter_of(gemm)), taps.end) ||
      gemm.size(taps) > most_taps)
    return std::nullopt;
  std::vector<std::size_t> tap_axes(taps.end - taps.begin);
  std::iota(tap_axes.begin(), tap_axes.end(), taps.begin);

  PhasedGemm phased{Gemm(gemm, phases), {}};
  for (const ContractProblem& phase : split(gemm, phases)) {
    std::uint32_t& bits = phased.taps.emplace_back();
    const std::vector<ContractProblem> each = split(phase, tap_axes);
    for (std::size_t tap = 0; tap < each.size(); ++tap)
      bits |= starts_inside(each[tap].operands.at(filter_of(gemm))) ? 1U << tap : 0;
  }
  return phased;
}

}  // namespace kiln::contraction
