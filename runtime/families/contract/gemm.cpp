#include "runtime/families/contract/gemm.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"

namespace kiln::contraction {

Gemm::Gemm(ContractProblem problem, const std::vector<std::size_t>& phases)
    : ContractProblem(std::move(problem)) {
  std::vector<std::size_t> batch_axes;
  std::vector<std::size_t> m_axes;
  std::vector<std::size_t> n_axes;
  std::vector<std::size_t> k_axes;
  const Addressing a = addressing(0);
  const Addressing b = addressing(1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1 || std::ranges::count(phases, axis) > 0) continue;
    std::vector<std::size_t>& axes = axis >= kept           ? k_axes
                                     : !b.moves_along(axis) ? m_axes
                                     : a.moves_along(axis)  ? batch_axes
                                                            : n_axes;
    axes.push_back(axis);
  }
  batch_axes.insert(batch_axes.end(), phases.begin(), phases.end());
  const std::vector<std::size_t> written = axes_by_stride(shape, outputs[0]);
  if (!written.empty() && std::ranges::count(m_axes, written[0]) > 0) {
    std::swap(m_axes, n_axes);
    std::swap(operands[0], operands[1]);
    swapped = true;
  }
  std::vector<std::size_t> order;
  const auto append = [&](const std::vector<std::size_t>& axes) {
    order.insert(order.end(), axes.begin(), axes.end());
    return AxisGroup{order.size() - axes.size(), order.size()};
  };
  batch = append(batch_axes);
  m = append(m_axes);
  n = append(n_axes);
  k = append(k_axes);
  kept = k.begin;
  reorder_axes(shape, views(), order);
}

std::size_t Gemm::larger_operand() const {
  const auto elements = [&](std::size_t operand) {
    const Placed& tensor = operands.at(operand).tensor;
    return distinct_elements(tensor.shape, tensor.view);
  };
  return elements(1) > elements(0) ? 1 : 0;
}

Gemm Gemm::aligned() const {
  Gemm copy = *this;
  for (GemmOperand& operand : copy.operands) operand.tensor.view.align = widest_access;
  if (copy.twin) copy.twin->align = widest_access;
  return copy;
}

Gemm Gemm::of_twin() const {
  Gemm copy = *this;
  copy.operands[1].tensor.view = twin.value();
  return copy;
}

}  // namespace kiln::contraction
