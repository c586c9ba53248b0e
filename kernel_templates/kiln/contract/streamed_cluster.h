// Split-K of the streamed kernel among the blocks of a cluster. Each finishes a part of the
// columns, from the sums that it reads in the shared memory of all.
#pragma once

#include <kiln/platform/cluster.h>

namespace kiln {

template <int Count>
struct ClusteredSplits {
  static constexpr int blocks = Count;

  KILN_DEVICE static u32 rank() { return blockIdx.x % Count; }
  KILN_DEVICE static void sync() { native::sync_cluster(); }
  KILN_DEVICE static f32* in_block(u32 block, f32* shared) {
    return native::in_block_of_cluster(block, shared);
  }
};

}  // namespace kiln
