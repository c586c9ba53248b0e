// Hopper's tensor memory accelerator, which moves a box of a tensor between global and shared
// memory. What lies outside the tensor is loaded as zeros, and is not stored. Only a plan for a
// target with wgmma includes this.
#pragma once

#include <kiln/platform/hopper.h>

namespace kiln::native {

/// The driver's description of a tensor, and of its box.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// Starts to fetch the description, which the first copy would wait for.
KILN_DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Loads the box whose corner is at the first `Rank` of `at`. Any further values are a tap's
/// offsets, for a map in im2col mode. With `Blocks` above 1, so many of the cluster's blocks get
/// the box, and its bytes at their barriers.
template <int Blocks = 1, int Rank = 4, int Count>
KILN_DEVICE void tma_load(void* to, const TensorMap& map, const Pack<i32, Count>& at,
                          Mbarrier& barrier) {
  const auto word = [&](int i) { return i < Rank ? at.values[i] : 0; };
  const auto tap = [&](int i) { return static_cast<u16>(at.values[(Rank + i) % Count]); };
  // clang-format off
#define KILN_LOAD(rank, mode, corner, taps, multicast, blocks)                                   \
  asm volatile("cp.async.bulk.tensor." #rank "d.shared::cluster.global" mode                     \
               ".mbarrier::complete_tx::bytes" multicast " [%0], [%1, {" corner "}], [%2]" taps  \
               blocks ";" ::"r"(shared_address(to)), "l"(&map), "r"(shared_address(&barrier)),   \
               "r"(word(0)), "r"(word(1)), "r"(word(2)), "r"(word(3)), "r"(word(4)),             \
               "h"(tap(0)), "h"(tap(1)), "h"(tap(2)), "h"(u16{(1 << Blocks) - 1}) : "memory")
#define KILN_FORM(rank, count, ...)                                                              \
  if constexpr (Rank == rank && Count == count && Blocks == 1)                                   \
    KILN_LOAD(rank, __VA_ARGS__, "", "");                                                        \
  if constexpr (Rank == rank && Count == count && Blocks > 1)                                    \
    KILN_LOAD(rank, __VA_ARGS__, ".multicast::cluster", ", %11");
  KILN_FORM(3, 3, "", "%3, %4, %5", "")
  KILN_FORM(4, 4, "", "%3, %4, %5, %6", "")
  KILN_FORM(3, 4, ".im2col", "%3, %4, %5", ", {%8}")
  KILN_FORM(4, 6, ".im2col", "%3, %4, %5, %6", ", {%8, %9}")
  KILN_FORM(5, 8, ".im2col", "%3, %4, %5, %6, %7", ", {%8, %9, %10}")
#undef KILN_FORM
#undef KILN_LOAD
  // clang-format on
}

/// Starts to store a box of a map of rank 3.
KILN_DEVICE void tma_store(const TensorMap& map, const Pack<i32, 3>& at, const void* from) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at.values[0]), "r"(at.values[1]), "r"(at.values[2]), "r"(shared_address(from))
      : "memory");
}

/// Until all but the last `Pending` of this thread's stores have read their shared memory.
template <int Pending>
KILN_DEVICE void wait_for_tma_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

}  // namespace kiln::native
