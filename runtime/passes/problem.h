// From a fusion to what its family's planner takes: an expression over views of memory.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "runtime/families/contract/contract.h"
#include "runtime/families/contract/streamed.h"
#include "runtime/families/map/map.h"
#include "runtime/families/opaque.h"
#include "runtime/families/reduce/reduce.h"
#include "runtime/passes/placement.h"

namespace kiln::passes {

using Problem =
    std::variant<MapProblem, ReduceProblem, ContractProblem, StreamedProblem, OpaqueProblem>;

/// Gives a row-major copy of an operand that must be read whole, and cannot be where it lies.
using Copier = std::function<View(ir::Value)>;
/// One that makes no copy, for asking what the problem would be.
Copier imagined_copies(const Placement& placement);

/// An opaque problem's outputs that are no nodes of the graph have no view yet.
Problem describe(const Fusion& fusion, const Placement& placement, const Copier& copy);

/// Whether the fusion is within its family's capacity.
bool has_room(const Fusion& fusion, const Demand& demand, const Placement& placement);
/// Whether any row that it needs again can stay on chip meanwhile.
bool holds_rows(const Fusion& fusion, const Demand& demand, const Placement& placement,
                const Target& target);

/// Those that its kernels take as arguments.
std::vector<Number*> numbers_of(Problem& problem);

/// A problem's views of memory. Those of iotas are left out.
struct Accesses {
  using Update = std::pair<const View*, const View*>;

  std::vector<View*> writes;
  /// A thread reads an element of these, and then writes the same index of the outputs.
  std::vector<View*> reads_in_step;
  /// A product's operands.
  std::vector<View*> gemm_operands;
  std::vector<View*> other_reads;
  /// Of the other reads and the writes: pairs where the output starts as a copy of the input.
  std::vector<Update> updates;
  /// Of the writes and the reads in step.
  Dims shape;
  /// Whether the writes are shifted from their views, and go over what an earlier task wrote.
  bool scatters = false;

  std::vector<View*> reads() const;
  std::vector<View*> all() const;
};
Accesses accesses_of(Problem& problem);
bool share_a_buffer(const std::vector<View*>& some, const std::vector<View*>& others);

}  // namespace kiln::passes
