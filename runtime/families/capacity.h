#pragma once

#include <cstddef>

namespace kiln {

/// How much of a graph one kernel of a family can take, beyond what its arguments have room for.
struct Capacity {
  /// Whether it evaluates a functor only where there is an element, as one must that reads a table
  /// or reports a fault.
  bool looks_up = false;
  /// Whether it can at least report faults in values that wait for none of its reductions. A thread
  /// with no row has the first row's inputs, but not its results.
  bool checks = false;
  /// Each holds a pack in registers.
  std::size_t loads = 0;
  std::size_t stores = 0;
  /// Bounds the time that a compile takes.
  std::size_t nodes = 0;
  /// The most words of its arguments that describe no load, store or number.
  std::size_t own_words = 0;
  /// How often it goes over a row. Each sweep repeats the arithmetic that it needs of the earlier.
  std::size_t sweeps = 1;
};

}  // namespace kiln
