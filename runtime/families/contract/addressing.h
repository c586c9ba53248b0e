// How a contraction's kernel finds an operand's elements.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/families/contract/contract.h"
#include "runtime/families/kernel_writer.h"

namespace kiln::contraction {

/// Adjacent axes of the space, under one flat index.
struct AxisGroup {
  std::size_t begin = 0;
  std::size_t end = 0;

  std::int64_t size(const Dims& shape) const;
};

bool moves_along(const View& view, AxisGroup axes);
/// A view's runs over all the other axes.
std::vector<Run> runs_without(Dims shape, const View& view, AxisGroup axes);

/// Axes that an operand steps through as if they were one.
struct StepRun {
  std::int64_t extent;
  /// What one index more adds to each part of a location.
  Dims step;
};

/// The runs of some views over a group's axes, innermost first. There is always one.
std::vector<StepRun> runs_over(const Dims& shape, std::span<const View> parts, AxisGroup group);

/// An operand's offset, then each coordinate that can leave the tensor: a Location of
/// kernel_templates/kiln/contract/operand.h.
class Addressing {
 public:
  Addressing(const GemmOperand& operand, Dims shape);

  const View& data() const { return parts_[0]; }
  bool is_guarded() const { return parts_.size() > 1; }
  /// What one index more along an axis adds: nothing, past the last axis.
  Dims step(std::size_t axis) const;
  bool moves_along(std::size_t axis) const;
  std::vector<StepRun> runs(AxisGroup group) const { return runs_over(shape_, parts_, group); }
  /// The most elements, up to 16 bytes, that make aligned packs along a group. If it is one run,
  /// the last pack may be cut short.
  std::int64_t width_along(AxisGroup group) const;
  bool fits_32_bits() const;
  /// Makes one index along an axis stand for `count`. It keeps the coordinates that it has.
  void coarsen(std::size_t axis, std::int64_t count);

  /// The GemmOperand, and a Location in it.
  std::string write(KernelWriter& writer, AxisGroup batch, AxisGroup mn, AxisGroup k) const;
  static std::string write_location(KernelWriter& writer, const Dims& location);
  /// An AxisGroup.
  static std::string write_runs(KernelWriter& writer, const std::vector<StepRun>& runs);

 private:
  Dims shape_;
  std::vector<View> parts_;
  Dims bounds_;
};

}  // namespace kiln::contraction
