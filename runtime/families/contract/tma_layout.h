// An operand as TMA loads it. See TmaOperand in kernel_templates/kiln/contract/producer.h.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/families/contract/operand_layout.h"

namespace kiln::contraction {

/// Of a box's line, which is a panel of a SharedTile, and of a k tile.
constexpr std::int64_t panel_bytes = 128;

struct TmaLayout {
  /// Nothing if no map describes the operand.
  static std::optional<TmaLayout> of(const OperandLayout& layout, const Dims& shape);

  /// The operand, for boxes of so many lines, and of `edge_lines` at its edge unless that is 0.
  Typed write(KernelWriter& writer, std::int64_t lines, std::int64_t edge_lines) const;

  TensorMap map;
  /// Its first element is the map's.
  View base;
  /// The map's coordinates, and in im2col mode a tap's offsets: where they start, and their runs
  /// along the batch, mn and k.
  Dims origin{};
  std::array<std::vector<StepRun>, 3> groups{};
  /// Where a box must not cross from one run of mn into the next, the extent of a run. Else 0.
  std::int64_t mn_run = 0;
};

}  // namespace kiln::contraction
