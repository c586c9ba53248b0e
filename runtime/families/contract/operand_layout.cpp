#include "runtime/families/contract/operand_layout.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/map/map.h"

namespace kiln::contraction {
namespace {

/// cp.async takes no less, and a narrower pack is loaded an element at a time.
constexpr std::int64_t least_pack_bytes = 4;

// Rules of thumb for an H100.

/// Multiply-adds, in all and for each element copied, below which a copy costs more than the narrow
/// loads that it saves.
constexpr double least_work_for_copy = 0x1p27;
constexpr double least_reuse_for_copy = 128;
/// A longer line starts at a cache line, for which it takes at most an eighth in padding.
constexpr std::int64_t long_line_bytes = 1024;

/// With extent 1 where it repeats.
Dims distinct_shape(const Placed& tensor) {
  Dims shape = tensor.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (tensor.view.strides[axis] == 0) shape[axis] = 1;
  }
  return shape;
}

}  // namespace

OperandLayout::OperandLayout(const Gemm& gemm, std::size_t number)
    : OperandLayout(gemm, number, gemm.operands.at(number)) {}

OperandLayout::OperandLayout(const Gemm& gemm, std::size_t number, GemmOperand replacement)
    : operand(std::move(replacement)),
      addressing(operand, gemm.shape),
      batch(gemm.batch),
      mn(gemm.mn(number)),
      k(gemm.k) {
  const auto merit = [&](AxisGroup group) {
    const std::int64_t stride = std::abs(addressing.runs(group)[0].step[0]);
    return std::pair(addressing.width_along(group), stride == 0 ? INT64_MIN : -stride);
  };
  mn_major = merit(mn) > merit(k);
  width = addressing.width_along(along_lines());
  if (width * bytes_per_element(gemm.dtype()) < least_pack_bytes) width = 1;
}

bool OperandLayout::is_packed() const {
  return width * bytes_per_element(addressing.data().dtype) == widest_access;
}

std::optional<GemmOperand> laid_along(const GemmOperand& operand, std::size_t axis,
                                      Scratch& scratch, bool dense) {
  const Dims shape = distinct_shape(operand.tensor);
  std::vector<std::size_t> order = axes_by_stride(shape, operand.tensor.view);
  const auto inner = std::ranges::find_if(
      order, [&](std::size_t own) { return operand.coordinates[own].strides[axis] == 1; });
  if (inner == order.end()) return std::nullopt;
  std::rotate(order.begin(), inner, inner + 1);

  const DType dtype = operand.tensor.view.dtype;
  const std::int64_t line_bytes = shape[order[0]] * bytes_per_element(dtype);
  const std::int64_t alignment =
      line_bytes > long_line_bytes ? cache_line_bytes : static_cast<std::int64_t>(widest_access);
  Dims strides(shape.size());
  std::int64_t size = 1;
  for (const std::size_t own : order) {
    strides[own] = size;
    size = own != order[0] || dense ? size * shape[own]
                                    : round_up(line_bytes, alignment) / bytes_per_element(dtype);
  }
  GemmOperand laid = operand;
  laid.tensor.view = scratch.allocate(dtype, {size});
  laid.tensor.view.strides = std::move(strides);
  return laid;
}

std::optional<OperandLayout> packed_copy(const Gemm& gemm, std::size_t number, bool mn_major,
                                         Scratch& scratch) {
  const AxisGroup group = mn_major ? gemm.mn(number) : gemm.k;
  if (group.begin == group.end) return std::nullopt;
  // Short lines may make packs together, as three channels do under 16 taps.
  for (const bool dense : {false, true}) {
    Scratch trial = scratch;
    const std::optional<GemmOperand> laid =
        laid_along(gemm.operands.at(number), group.end - 1, trial, dense);
    if (!laid) break;
    if (OperandLayout copy(gemm, number, *laid); copy.is_packed()) {
      scratch = trial;
      return copy;
    }
  }
  return std::nullopt;
}

std::optional<OperandLayout> packed_copy(const Gemm& gemm, std::size_t number, Scratch& scratch) {
  const bool mn_major = OperandLayout(gemm, number).mn_major;
  std::optional<OperandLayout> copy = packed_copy(gemm, number, mn_major, scratch);
  return copy ? copy : packed_copy(gemm, number, !mn_major, scratch);
}

bool copy_pays(const Gemm& gemm, std::size_t number) {
  const Placed& tensor = gemm.operands.at(number).tensor;
  const double work =
      static_cast<double>(gemm.output_elements()) * static_cast<double>(gemm.size(gemm.k));
  return work >= least_work_for_copy &&
         work >= least_reuse_for_copy *
                     static_cast<double>(distinct_elements(tensor.shape, tensor.view));
}

std::optional<Dims> strides_of_copy(const Gemm& gemm, std::size_t number) {
  if (OperandLayout(gemm, number).is_packed() || !copy_pays(gemm, number)) return std::nullopt;
  Scratch trial(0);
  const std::optional<OperandLayout> copy = packed_copy(gemm, number, trial);
  return copy ? std::optional(copy->operand.tensor.view.strides) : std::nullopt;
}

Kernel emit_operand_copy(const GemmOperand& from, const GemmOperand& to, const Planning& planning) {
  // Whether there is a copy depends on an address, so it must not renumber the other tunables.
  Tunables untuned;
  return plan_map(copy_problem(distinct_shape(from.tensor), from.tensor.view, to.tensor.view),
                  {planning.target, planning.exact, untuned});
}

}  // namespace kiln::contraction
