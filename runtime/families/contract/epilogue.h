// Where a kernel's accumulators go. See kernel_templates/kiln/contract/epilogue.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/families/contract/gemm.h"
#include "runtime/families/kernel_writer.h"
#include "runtime/families/reduce/reduce.h"

namespace kiln::contraction {

/// The problem's expression. With split-K, the kernel only stores its partial sums in the
/// workspace, and a reduction adds them and applies the expression.
class Epilogue {
 public:
  Epilogue(const ContractProblem& problem, std::int64_t split_k, Scratch& scratch);

  /// The widest packs, up to 16 bytes, that divide `extent` and that the outputs take whole.
  std::int64_t width_within(std::int64_t extent) const;
  bool fits_32_bits() const;
  /// Of the first output.
  DType output_dtype() const { return outputs_[0].dtype; }
  /// Appends the expression and its views.
  void write(KernelWriter& writer, std::int64_t width, std::vector<std::string>& arguments) const;
  /// The output as matrices of n, m and the rest, if it suits TmaEpilogue with a box of this width.
  std::optional<TensorMap> tma_map(const Gemm& gemm, std::int64_t box_width) const;
  /// Whether one of a TmaEpilogue's inputs would be PerElement.
  bool loads_per_element(const Gemm& gemm) const;
  /// Appends the TmaEpilogue, the expression and its inputs.
  void write_for_tma(KernelWriter& writer, const Gemm& gemm, const TensorMap& map,
                     std::vector<std::string>& arguments) const;
  /// Appends split-K's reduction, if there is one. It adds in a fixed order.
  void append_reduction(Kernels& kernels, const Planning& planning, Scratch& scratch) const;

 private:
  std::string write_function(KernelWriter& writer) const;

  /// The first so many inputs are sums.
  std::size_t products_;
  /// The splits come first, and k is gone.
  Dims shape_;
  std::vector<Load> inputs_;
  std::vector<View> outputs_;
  Expression expression_;
  std::optional<ReduceProblem> reduction_;
};

}  // namespace kiln::contraction
