// The map family: an elementwise expression over strided views.
//
// It has three kernels. The first moves packs straight between memory and registers. The second
// transposes tiles through shared memory, for inputs whose loads would otherwise be uncoalesced.
// The third walks down swaths of a resized input. configs.h picks one and configures it, and emit.h
// writes it.
#pragma once

#include <vector>

#include "runtime/families/capacity.h"
#include "runtime/families/kernel.h"

namespace kiln {

constexpr Capacity map_capacity{
    .looks_up = true, .loads = 32, .stores = 64, .nodes = 512, .own_words = 16};

struct MapProblem {
  /// Not empty.
  Dims shape;
  std::vector<Load> inputs;
  std::vector<View> outputs;
  Expression expression;

  /// The outputs first.
  std::vector<View*> views();
  /// Whether it only moves the elements of one view to another.
  bool is_copy() const;
};

/// It converts where the dtypes differ.
MapProblem copy_problem(const Dims& shape, const View& from, const View& to);

Kernel plan_map(MapProblem problem, const Planning& planning);

}  // namespace kiln
