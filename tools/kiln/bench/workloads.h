// The reference workloads: large, memory-bound calls, each with a plain loop that checks it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "values.h"

namespace kiln::tool {

struct Workload {
  using Inputs = const std::vector<Values>&;

  std::string name;
  std::string request;
  /// One element of the output, by row-major index, in float64.
  double (*expected)(Inputs inputs, std::int64_t index) = nullptr;
  /// The absolute error that its accumulation may add.
  double slack = 0;
};

/// With the outermost extents divided by `shrink`.
std::vector<Workload> reference_workloads(std::int64_t shrink);

/// A plain copy, which sets the scale.
Workload copy_workload(std::int64_t shrink);

}  // namespace kiln::tool
