// What a warp-specialised kernel of Hopper needs besides wgmma and TMA: mbarriers, named barriers
// and the sharing of registers. Only a plan for a target with wgmma includes this.
#pragma once

#include <kiln/platform/dependent_launch.h>
#include <kiln/platform/pairs.h>
#include <kiln/platform/wgmma.h>

namespace kiln::native {

/// Shows wgmma and TMA the writes to shared memory that this thread has made or seen.
KILN_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Orders this thread's earlier reads of global memory before TMA's later writes there.
KILN_DEVICE void fence_async_proxy_in_global() {
  asm volatile("fence.proxy.async.global;" ::: "memory");
}

/// The warp's number in its block, in a way that tells the compiler that all its lanes agree.
KILN_DEVICE u32 uniform_warp() { return __shfl_sync(0xffffffff, threadIdx.x / wave_size, 0); }

/// True in one lane of a whole warp, and always in the same one.
KILN_DEVICE bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred is; elect.sync _|is, 0xffffffff; selp.u32 %0, 1, 0, is; }"
               : "=r"(elected));
  return elected != 0;
}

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
  /// At the mbarrier in this place in another block of the cluster.
  KILN_DEVICE void arrive_in_block(u32 block) {
    asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(this)),
        "r"(block)
        : "memory");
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

}  // namespace kiln::native
