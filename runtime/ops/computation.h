// What the caller asked for, before any lowering: one operator, or several.
#pragma once

#include <kiln/operand.h>

#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/schedule.h"

namespace kiln {

struct Computation {
  /// Values are numbered: first the inputs, then each step's outputs in turn.
  struct Step {
    std::string op;
    std::vector<std::size_t> inputs;
    Attributes attributes;
    /// How many outputs the caller has counted on, if it has.
    std::optional<std::size_t> outputs{};
  };

  std::vector<OperandSpec> inputs;
  std::vector<Step> steps;
  /// The values to write. Empty only for a lone step, where it means all of its own.
  std::vector<std::size_t> results;
  /// What they are written to. Empty means row-major, each in its own dtype.
  std::vector<TensorSpec> outputs;

  static Computation of_one(std::string_view op, std::vector<OperandSpec> inputs,
                            Attributes attributes, std::vector<TensorSpec> outputs = {});
};

/// Checks the computation, and infers its outputs.
graph::Program lower(const Computation& computation);

}  // namespace kiln
