#pragma once

#include <vector>

#include "runtime/passes/constants/census.h"

namespace kiln::passes::constants {

/// A program that is run once, and makes some of the folded constants from the original ones.
struct Prelude {
  ir::Program program{};
  /// For each of its inputs, which original it is. For each output, which folded constant.
  std::vector<std::size_t> reads{};
  std::vector<std::size_t> writes{};
};

/// A folded constant that is yet to be made.
struct Wanted {
  std::size_t number;
  ir::Value value;
  TensorSpec spec;
};

/// As many as can be, with no node in two of them. So each original can be freed as soon as its one
/// prelude has run, and equal layers have equal preludes.
std::vector<Prelude> write_preludes(const ir::Program& program, const Frozen& frozen,
                                    const std::vector<Wanted>& wanted);

}  // namespace kiln::passes::constants
