#include "runtime/families/attention/dense_load.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {
namespace {

/// Staging saves an H100 about a picosecond a score, and the copy's launch takes a few
/// microseconds.
constexpr std::int64_t least_scores_for_copy = 1 << 22;

bool lies_in_words(const Placed& tensor) {
  return tensor.view.strides[3] == 1 &&
         pack_width(tensor) * bytes_per_element(tensor.view.dtype) >= 4;
}

/// Nothing unless the term reads its tensor at the score's own place.
std::optional<DenseLoad> as_dense_load(const ScoreFunction& function, std::size_t number,
                                       const Operands& operands) {
  const ScalarTerm& term = function.terms[number];
  if (term.kind != ScalarTerm::Kind::load || term.operands.empty()) return std::nullopt;
  DenseLoad load{number, std::span(operands.inputs).last(function.captured_tensors)[term.index]};
  bool is_shared = false;
  for (std::size_t axis = 0; axis < term.operands.size(); ++axis) {
    std::int64_t& extent = load.tensor.shape[axis];
    if (load.tensor.view.strides[axis] == 0) extent = 1;
    const ScalarTerm own{term.kind, DType::int32, ScoreFunction::batch + axis};
    if (extent > 1 ? function.terms[term.operands[axis]] != own : axis >= 2) return std::nullopt;
    is_shared |= extent == 1 && operands.outputs[0].shape[axis] > 1;
  }
  const Dims& q = operands.inputs[0].shape;
  load.is_worth_a_copy =
      is_shared && q[0] * q[1] * q[2] >= least_scores_for_copy / load.tensor.shape[3];
  return load;
}

}  // namespace

std::optional<DenseLoad> find_dense_load(const ScoreFunction& function, const Operands& operands) {
  // With lengths, a key tile may start anywhere.
  if (function.band[ScoreFunction::end]) return std::nullopt;
  std::optional<DenseLoad> widest;
  for (std::size_t term = 0; term < function.terms.size(); ++term) {
    const std::optional<DenseLoad> load = as_dense_load(function, term, operands);
    if (!load || (widest && size_of(load->tensor.view.dtype) <= size_of(widest->tensor.view.dtype)))
      continue;
    Placed aligned = load->tensor;
    aligned.view.align = widest_access;
    aligned.view.offset = 0;
    if (load->is_worth_a_copy || lies_in_words(aligned)) widest = load;
  }
  return widest;
}

std::optional<DenseLoad> for_staging(DenseLoad load, const Planning& planning, Scratch& scratch,
                                     Kernels& kernels) {
  if (lies_in_words(load.tensor)) return load;
  if (!load.is_worth_a_copy) return std::nullopt;
  // The padding is read too, for keys that are then ruled out.
  load.tensor = padded_copy(load.tensor, planning, scratch, kernels);
  return load;
}

}  // namespace kiln::attention
