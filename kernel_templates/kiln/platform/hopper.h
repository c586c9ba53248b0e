// What a warp-specialised kernel of Hopper needs besides wgmma: TMA loads, the mbarriers that they
// signal, and the sharing of registers. Only a plan for a target with wgmma includes this.
#pragma once

#include <kiln/platform/pairs.h>
#include <kiln/platform/wgmma.h>

namespace kiln::native {

/// Shows wgmma and TMA the writes to shared memory that this thread has made or seen.
KILN_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

KILN_DEVICE void sync_warp() { __syncwarp(); }

/// One of a block's barriers from 1 to 15, which opens once `threads` have come. Those that only
/// arrive do not wait.
KILN_DEVICE void wait_at_barrier(u32 barrier, u32 threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}
KILN_DEVICE void arrive_at_barrier(u32 barrier, u32 threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

/// The reverse of ldmatrix.
KILN_DEVICE void stmatrix(void* line, const Pack<u32, 4>& words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                   shared_address(line)),
               "r"(words.values[0]), "r"(words.values[1]), "r"(words.values[2]),
               "r"(words.values[3])
               : "memory");
}

/// For a whole warpgroup. Each thread keeps only `Count` registers, or waits until it has so many.
template <int Count>
KILN_DEVICE void decrease_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}
template <int Count>
KILN_DEVICE void increase_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

/// A barrier in shared memory. A phase ends when its arrivals and its expected bytes have all come.
class Mbarrier {
 public:
  KILN_DEVICE void init(u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
  }
  KILN_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }
  KILN_DEVICE void arrive_and_expect(u32 bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }
  /// Arrives once every cp.async that this thread has started is done.
  KILN_DEVICE void arrive_after_async_copies() {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(shared_address(this))
                 : "memory");
  }
  /// For the end of an even or an odd phase. At first, an odd one counts as having ended.
  KILN_DEVICE void wait(u32 parity) {
    asm volatile(
        "{ .reg .pred ended;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
        "@!ended bra again; }" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }

 private:
  u64 state_;
};

/// The driver's description of a tensor, and of the box that one TMA load takes from it.
struct alignas(64) TensorMap {
  u64 opaque[16];
};

/// What lies outside the tensor comes as zeros.
KILN_DEVICE void tma_load(void* to, const TensorMap& map, i32 inner, i32 outer, i32 matrix,
                          Mbarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(to)),
      "l"(&map), "r"(inner), "r"(outer), "r"(matrix), "r"(shared_address(&barrier))
      : "memory");
}

/// The same for a map of rank 4.
KILN_DEVICE void tma_load(void* to, const TensorMap& map, const Pack<i32, 4>& at,
                          Mbarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(to)),
      "l"(&map), "r"(at.values[0]), "r"(at.values[1]), "r"(at.values[2]), "r"(at.values[3]),
      "r"(shared_address(&barrier))
      : "memory");
}

}  // namespace kiln::native
