// A reduction of one row, as the prologue of another family's kernel. Every block computes it, and
// holds the row in its registers.
#pragma once

#include <kiln/platform/streaming.h>
#include <kiln/reduce.h>

namespace kiln {

/// It ends with a barrier, after which the block sees what the body wrote to shared memory.
template <class Config, class Index, class Body, class... Held>
KILN_DEVICE void reduce_in_block(const ReduceSpace<Index>& space, const Body& body,
                                 const Held&... held) {
  const auto after_loads = [&](const auto&... operands) KILN_INLINE {
    // Or ptxas moves a later sweep's loads down to it, where they wait by themselves.
    native::sync_lanes();
    body(operands...);
  };
  reduce_rows<Config, 1>(space, Index{0}, after_loads, held...);
  __syncthreads();
}

}  // namespace kiln
