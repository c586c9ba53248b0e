// For the reduce family: rows that the blocks of a cluster hold between them, a segment each.
//
// To merge, each block sends its accumulators to the shared memory of every block, and waits at an
// mbarrier for theirs. A barrier of the whole cluster would also wait for all its earlier writes,
// and empty the L1 cache. No block can be more than one merge ahead of another, so two mailboxes
// take turns.
#pragma once

#include <kiln/platform/cluster.h>

namespace kiln {

/// A ReduceConfig, for `Blocks` that merge up to `Rows` rows at once.
template <int Blocks, int Rows, class Config>
class Clustered : public Config {
 public:
  static constexpr int cluster = Blocks;

  /// Every thread calls it first.
  KILN_DEVICE static void open() {
    if (threadIdx.x == 0) {
      state().merges = 0;
      for (Mailbox& mailbox : state().mailboxes) mailbox.full.init(1);
      native::fence_mbarrier_init();
    }
    native::arrive_in_cluster();
  }

  /// Replaces each of a block's `count` accumulators in shared memory by the merge of all the
  /// blocks', in their order. The whole cluster must call it, and a barrier must follow.
  template <class Reducer>
  KILN_DEVICE static void merge(Reducer* parts, u32 count) {
    __syncthreads();
    const u32 merges = state().merges;
    if (merges == 0) native::wait_for_cluster();
    Mailbox& mailbox = state().mailboxes[merges % 2];
    const auto words = static_cast<u32>((count * sizeof(Reducer) + 3) / 4);
    if (threadIdx.x == 0) mailbox.full.arrive_and_expect(Blocks * words * 4);
    KILN_KEEP_ROLLED
    for (u32 i = threadIdx.x; i < Blocks * words; i += Config::threads) {
      native::send_to_block(i % Blocks, mailbox.from[blockIdx.y].values + i / Blocks,
                            reinterpret_cast<const u32*>(parts)[i / Blocks], mailbox.full);
    }
    __syncthreads();
    if (threadIdx.x >= count) return;
    mailbox.full.wait(merges / 2 % 2);
    Reducer total;
    KILN_UNROLL
    for (const auto& sent : mailbox.from)
      total.merge(reinterpret_cast<const Reducer*>(&sent)[threadIdx.x]);
    parts[threadIdx.x] = total;
    if (threadIdx.x == 0) state().merges = merges + 1;
  }

 private:
  struct Mailbox {
    Words<(Rows * Config::slot_bytes + 15) / 16 * 16> from[Blocks];
    native::Mbarrier full;
  };
  struct State {
    Mailbox mailboxes[2];
    u32 merges;
  };

  KILN_DEVICE static State& state() {
    __shared__ State shared;
    return shared;
  }
};

}  // namespace kiln
