// A product's prologue, restated for a kernel that has few instructions for each weight. See
// kernel_templates/kiln/contract/prologue.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/families/contract/streamed.h"
#include "runtime/families/kernel_writer.h"

namespace kiln::contraction {

/// Elements that need not be whole bytes.
struct PrologueInput {
  /// For its address alone.
  View memory;
  /// A 4-bit integer has the dtype of 8 bits with its sign.
  DType dtype;
  std::int64_t bits;
  /// In elements, from that address.
  std::int64_t origin;
  Dims strides;
};

class Prologue {
 public:
  explicit Prologue(const StreamedProblem& problem);

  /// Bytes that are unpacked have become 4-bit integers here. The one with the most bytes is first.
  const std::vector<PrologueInput>& inputs() const { return inputs_; }
  /// Of all the inputs, not counting repeats.
  double bytes() const;
  /// About how many a weight takes, alone or as one of a pair in a word.
  double instructions(bool in_pairs) const;

  /// A lambda that takes each input's element, and returns the weight.
  std::string write(KernelWriter& writer) const;

 private:
  using Term = Expression::Term;

  /// A term, or its negative.
  struct Signed {
    std::size_t term;
    bool negated;
  };
  /// `(code - zero) * scale + offset`, where only the code, which is the first input, differs
  /// between neighbours along k.
  struct Affine {
    std::optional<Signed> zero{}, scale{}, offset{};
  };
  /// A sum, difference or product of a term that varies along k and one that does not.
  struct Step {
    std::size_t varying;
    Signed uniform;
  };

  void read_inputs(const StreamedProblem& problem);
  void put_largest_first();
  double bytes_of(const PrologueInput& input) const;
  /// The term that has the same value, before any conversions that lose nothing.
  std::size_t origin_of(std::size_t term) const;
  std::optional<Step> as_sum(std::size_t term) const;
  std::optional<Step> as_product(std::size_t term) const;
  std::optional<Affine> find_affine() const;
  /// The term as a float32.
  std::string widened(std::size_t term) const;

  Dims shape_;
  DType dtype_;
  Expression expression_;
  std::vector<PrologueInput> inputs_;
  /// For each term: whether the result needs it, and whether it differs between neighbours along k.
  std::vector<bool> is_live_;
  std::vector<bool> varies_;
  std::optional<Affine> affine_;
};

}  // namespace kiln::contraction
