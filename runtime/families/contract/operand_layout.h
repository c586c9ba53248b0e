// How an operand lies in global memory, and the copy that repacks one that lies badly.
#pragma once

#include <optional>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

constexpr std::int64_t cache_line_bytes = 128;

/// An operand as the tiled kernels load it: in packs along its lines, which run along mn or k.
struct OperandLayout {
  OperandLayout(const Gemm& gemm, std::size_t number);
  /// With `replacement` in that operand's place.
  OperandLayout(const Gemm& gemm, std::size_t number, GemmOperand replacement);

  AxisGroup along_lines() const { return mn_major ? mn : k; }
  AxisGroup across_lines() const { return mn_major ? k : mn; }
  /// Whether its packs have the full 16 bytes.
  bool is_packed() const;

  GemmOperand operand;
  Addressing addressing;
  AxisGroup batch, mn, k;
  bool mn_major = false;
  /// Of its packs, in elements.
  std::int64_t width = 1;
};

/// The same operand in a new place in the workspace, where a step along the space's `axis` is a
/// step to the next element, and lines are aligned unless it is `dense`. Nothing if that axis is
/// not simply one of its own.
std::optional<GemmOperand> laid_along(const GemmOperand& operand, std::size_t axis,
                                      Scratch& scratch, bool dense = false);

/// The place for a copy that is packed, with lines along mn or else along k, if there can be one.
std::optional<OperandLayout> packed_copy(const Gemm& gemm, std::size_t number, bool mn_major,
                                         Scratch& scratch);
/// The same, in the direction that the lines have now if it can be, and else in the other.
std::optional<OperandLayout> packed_copy(const Gemm& gemm, std::size_t number, Scratch& scratch);

/// Whether the problem is large, and uses each of the operand's elements many times.
bool copy_pays(const Gemm& gemm, std::size_t number);

/// Nothing unless a copy of the operand is worth making.
std::optional<Dims> strides_of_copy(const Gemm& gemm, std::size_t number);

/// The kernel that fills what laid_along() gave.
Kernel emit_operand_copy(const GemmOperand& from, const GemmOperand& to, const Planning& planning);

}  // namespace kiln::contraction
