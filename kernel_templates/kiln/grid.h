// Loops over more work than a grid may have threads or blocks for.
#pragma once

#include <kiln/platform.h>

namespace kiln {

/// Calls `work(number)` in one thread for each number below `count`.
template <class Work>
KILN_DEVICE void each_thread(i64 count, const Work& work) {
  const i64 step = i64{gridDim.x} * blockDim.x;
  KILN_KEEP_ROLLED
  for (i64 number = i64{blockIdx.x} * blockDim.x + threadIdx.x; number < count; number += step)
    work(number);
}

/// The same in all the threads of one block. With 32-bit indices, the grid has a block for each.
template <class Index, class Work>
KILN_DEVICE void each_block(Index count, const Work& work) {
  if constexpr (sizeof(Index) == 4) {
    work(static_cast<Index>(blockIdx.x));
  } else {
    for (Index number = blockIdx.x; number < count; number += gridDim.x) {
      work(number);
      __syncthreads();
    }
  }
}

}  // namespace kiln
