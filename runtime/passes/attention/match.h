#pragma once

#include <array>
#include <optional>
#include <vector>

#include "runtime/passes/attention/captures.h"
#include "runtime/passes/attention/factors.h"

namespace kiln::passes::scores {

/// Attention that a graph spells out, and all that was decided about it.
struct Match {
  Space space;
  /// q, k and v.
  std::array<Factor, 3> factors{};
  /// How many heads share a key head.
  std::int64_t group = 1;
  /// What the graph multiplies q and k by. The score function does that instead.
  std::optional<double> scale{};
  /// From the second product's elements to those of the attention.
  IndexMap result{};

  Formula formula{};
  std::vector<Facts> facts{};
  Band band{};
  std::vector<Means> means{};

  /// The nodes that only this attention reads: those from the first product to the weights, and any
  /// that scale q and k. None is repeated.
  std::vector<ir::Value> nodes{};

  /// The values that the kernel reads from memory.
  std::vector<ir::Value> inputs(const ir::Graph& graph) const;
};

/// The attention whose second product this is, if the kernel can compute it and is the quicker way.
/// `readers` has how often each value is an operand or a result.
std::optional<Match> match_attention(const ir::Program& program, ir::Value product,
                                     const std::vector<std::size_t>& readers);

}  // namespace kiln::passes::scores
