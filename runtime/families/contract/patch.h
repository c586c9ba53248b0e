// How a prologue's input lies over the weights that one lane takes at a time. See
// kernel_templates/kiln/contract/patch.h.
#pragma once

#include "runtime/families/contract/prologue.h"

namespace kiln::contraction {

/// In weights. Both are powers of two.
struct PatchShape {
  std::int64_t n, k;
};

/// The largest that tiles the weights, and has a stride for each bit in every input.
PatchShape largest_patch(const StreamedProblem& problem, const Prologue& prologue);

class PatchLayout {
 public:
  PatchLayout(const StreamedProblem& problem, const PrologueInput& input, PatchShape shape);

  /// A patch is this many runs of adjacent elements, each of which is one load.
  std::int64_t lines() const { return std::int64_t{1} << line_strides_.size(); }
  std::int64_t line_bytes() const { return (width_ * input_.bits + 7) / 8; }
  /// Those that a patch fills.
  std::int64_t registers() const;

  /// The PatchInput or PatchIota. One that `has_ring` is copied there, if it is aligned.
  std::string write(KernelWriter& writer, bool has_ring) const;

 private:
  /// Whether every line starts at a multiple of this many elements from the input's address.
  bool lines_start_at(std::int64_t multiple) const;

  PrologueInput input_;
  /// From patch to patch: along the batch and n, and along k.
  std::vector<Run> n_, k_;
  /// For each bit of an index in the patch, k's first.
  Dims places_;
  std::int64_t width_ = 1;
  Dims line_strides_;
};

}  // namespace kiln::contraction
