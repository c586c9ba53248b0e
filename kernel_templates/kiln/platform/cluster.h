// NVIDIA's thread block clusters, from sm_90 on. Only a plan for a target that has them includes
// this.
#pragma once

#include <kiln/platform/hopper.h>

namespace kiln::native {

/// Shows the cluster the mbarriers that this thread has initialised, from its next arrival on.
KILN_DEVICE void fence_mbarrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// The two halves of a barrier for all the cluster's threads. It orders no other writes.
KILN_DEVICE void arrive_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
KILN_DEVICE void wait_for_cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

/// Writes a word at the same place in the shared memory of one of the cluster's blocks, and then
/// counts its bytes at that block's `barrier`.
KILN_DEVICE void send_to_block(u32 block, u32* to, u32 word, Mbarrier& barrier) {
  asm volatile(
      "{ .reg .b32 to, barrier;\n"
      "mapa.shared::cluster.u32 to, %0, %3;\n"
      "mapa.shared::cluster.u32 barrier, %2, %3;\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32 [to], %1, [barrier]; }" ::"r"(
          shared_address(to)),
      "r"(word), "r"(shared_address(&barrier)), "r"(block)
      : "memory");
}

}  // namespace kiln::native
