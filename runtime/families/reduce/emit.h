// Writes the kernels of kernel_templates/kiln/reduce.h, columns.h, strips.h and outer.h.
#pragma once

#include <map>

#include "runtime/families/kernel_writer.h"
#include "runtime/families/reduce/configs.h"
#include "runtime/families/reduce/sweeps.h"

namespace kiln {

/// A problem whose reduced axes come last, with all that has been chosen for one kernel.
struct ConfiguredReduce {
  const ReduceProblem& problem;
  const ReduceSweeps& sweeps;
  bool narrow_indices;
  ReduceShape shape;
  ReduceConfig config;
};

/// Where the blocks of a split row leave their accumulators.
struct Partials {
  /// By term.
  std::map<std::size_t, View> views{};
  /// In accumulators.
  std::int64_t row_stride = 0;
  std::int64_t segment_stride = 0;
};

/// All of the problem.
Kernel emit_reduce(const ConfiguredReduce& reduce, const Planning& planning);
/// The same, as statements for the kernel that `writer` is writing.
std::string emit_reduce_in_block(KernelWriter& writer, const ConfiguredReduce& reduce);
/// Its one sweep, as far as each block's accumulators.
Kernel emit_partial_reduce(const ConfiguredReduce& reduce, const Partials& partials,
                           const Planning& planning);
/// The rest, from those.
Kernel emit_merge(const ConfiguredReduce& merge, const Partials& partials,
                  const Planning& planning);

}  // namespace kiln
