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
/// Both halves at once.
KILN_DEVICE void meet_cluster() {
  arrive_in_cluster();
  wait_for_cluster();
}

/// The whole barrier, after which each block sees what the others wrote to their shared memory.
KILN_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
}

/// Reads 16 bytes from the same place in the shared memory of one of the cluster's blocks.
KILN_DEVICE Pack<u32, 4> load_from_block(u32 block, const void* address) {
  Pack<u32, 4> words;
  asm volatile(
      "{ .reg .b32 there; mapa.shared::cluster.u32 there, %4, %5;\n"
      "ld.shared::cluster.v4.u32 {%0, %1, %2, %3}, [there]; }"
      : "=r"(words.values[0]), "=r"(words.values[1]), "=r"(words.values[2]), "=r"(words.values[3])
      : "r"(shared_address(address)), "r"(block));
  return words;
}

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

/// The same place in the shared memory of one of the cluster's blocks.
template <class T>
KILN_DEVICE T* in_block_of_cluster(u32 block, T* shared) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(block));
  return shared;
}

}  // namespace kiln::native
