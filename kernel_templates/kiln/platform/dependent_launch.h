// NVIDIA's programmatic dependent launch, from sm_90 on: a kernel starts while earlier ones still
// run, and waits for them itself. Elsewhere, and in a plain launch, these do nothing.
//
// A thread must wait before it reads what an earlier kernel may write, and before it writes any
// global memory, which an earlier kernel may still be reading. Every kernel has a thread that
// waits, so the end of one implies the end of all before it.
#pragma once

#include <kiln/platform.h>

namespace kiln {

#if __CUDA_ARCH__ >= 900

/// The next kernel may start once every block of this one has called this, or ended. So its blocks
/// never take the place of ours. The signal slows the starting of blocks, which a grid of very many
/// may be bound by, so such a grid leaves it to their ends.
KILN_DEVICE void allow_next_kernel() {
  constexpr unsigned most_signalling_blocks = 1 << 15;
  if (gridDim.x <= most_signalling_blocks) asm volatile("griddepcontrol.launch_dependents;");
}
KILN_DEVICE void wait_for_earlier_kernels() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

/// A hint. It is safe before the wait, whoever writes there, since all writes go through L2.
KILN_DEVICE void prefetch_to_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

#else

KILN_DEVICE void allow_next_kernel() {}
KILN_DEVICE void wait_for_earlier_kernels() {}
KILN_DEVICE void prefetch_to_l2(const void* /*address*/) {}

#endif

}  // namespace kiln
