// The persistent, warp-specialised GEMM of sm_90. Each multiprocessor keeps one block, which takes
// work tiles a grid apart until none is left.
//
// One producer warpgroup fills the pipeline's stages. Consumer warpgroups hold the accumulators and
// run wgmma. A full and an empty mbarrier pass each stage between them, so the producer runs ahead
// into the next work tile during the consumers' epilogue. The consumers work in one of two ways:
//
//   cooperative   each takes some rows of every work tile, and all read one tile of B
//   ping-pong     two take whole work tiles in turn, so that one's epilogue hides behind the
//                 other's products
//
// A cluster of blocks takes a larger work tile, and divides it along m, n or k. Along m or n, TMA
// multicasts the operand that the blocks have in common. Along k, they add up their sums through
// each other's shared memory, in a fixed order.
//
// Before it waits for the earlier kernels, a block sets up its mbarriers, and where B is weights,
// starts to fill every stage with those.
//
// Shared memory holds the stages, then a buffer for each consumer warp, then the mbarriers.
#pragma once

#include <kiln/contract/producer.h>
#include <kiln/contract/staged_epilogue.h>
#include <kiln/contract/tma_epilogue.h>
#include <kiln/platform/cluster.h>

namespace kiln {

/// In blocks. At most one of them is above 1.
template <int M, int N, int K>
struct ClusterShape {
  static constexpr int m = M;
  static constexpr int n = N;
  static constexpr int k = K;
  static constexpr int size = M * N * K;
};

/// The block tile is `M` x `N`. wgmma takes 64 rows at a time, so where `M` is less, it reads past
/// the tile of A for rows that no result takes. An MN-major tile is rounded up to whole panels. For
/// two `Products`, the tile of B is theirs side by side. With `KeepsB`, all work tiles have the
/// same B. The first loads it, a k tile to a stage, and there it stays.
template <class TileA, class TileB, int M, int N, int Consumers, bool PingPong, class Blocks,
          int Stages, int SubtileWidth, int BufferBytes, int Products, bool KeepsB>
struct PersistentConfig {
  using A = TileA;
  using B = TileB;
  using T = typename A::Element;
  using Cluster = Blocks;
  static constexpr int m = M;
  static constexpr int n = N;
  static constexpr int products = Products;
  static constexpr int consumers = Consumers;
  static constexpr bool ping_pong = PingPong;
  static constexpr int stages = Stages;
  static constexpr bool keeps_b = KeepsB;
  static constexpr int buffer_bytes = BufferBytes;
  /// The consumers of one work tile, and the rows of each.
  static constexpr int cooperating = PingPong ? 1 : Consumers;
  static constexpr int rows = greatest(M / cooperating, 64);
  using Consumer = WarpgroupTile<A, B, rows, Products * N>;
  using Cut = Subtiles<rows, N, SubtileWidth>;
};

/// One thread's place in the pipeline, as a producer or as a consumer.
template <class Config, class Problem, class OperandA, class OperandB>
class PersistentPipeline {
  using Index = typename Problem::Count;
  using Cluster = typename Config::Cluster;
  using LoaderA = ProducerLoader<typename Config::A, Cluster::n, OperandA, Index>;
  using LoaderB = ProducerLoader<typename Config::B, Cluster::m, OperandB, Index>;
  static constexpr int consumer_warps = 4 * Config::consumers;
  /// The blocks that fill each other's stages.
  static constexpr int sharers = Cluster::m * Cluster::n;

 public:
  static constexpr bool uses_cp_async = !LoaderA::uses_tma || !LoaderB::uses_tma;

  KILN_DEVICE PersistentPipeline(const Problem& problem, const OperandA& a, const OperandB& b)
      : problem_(problem), warp_(native::uniform_warp()) {
    if (leads() && native::elect_one()) {
      LoaderA::prepare(a);
      LoaderB::prepare(b);
    }
    if (warp_ < 2 && native::elect_one()) {
      const u32 fillers = 1 + (uses_cp_async ? producer_threads : 0);
      KILN_UNROLL
      for (u32 stage = 0; stage < Config::stages; ++stage)
        (warp_ == 0 ? full(stage) : empty(stage))
            .init(warp_ == 0 ? fillers : 4 * Config::cooperating * sharers);
      native::fence_mbarrier_init();
    }
    __syncthreads();
    if constexpr (sharers > 1) native::meet_cluster();
  }

  KILN_DEVICE bool is_producer() const { return warp_ >= consumer_warps; }

  KILN_DEVICE void produce(const OperandA& a, const OperandB& b, bool may_read_b_early) {
    if (!uses_cp_async && !leads()) return;
    Index early_k_tiles = may_read_b_early ? start_first_b(b) : 0;
    wait_for_earlier_kernels();
    bool loads_b = true;
    each_work_tile([&](const WorkTile<Index>& work, bool /*is_last*/) KILN_INLINE {
      const LoaderA loader_a(a, work.batch, work.m, problem_.m);
      const LoaderB loader_b(b, work.batch, work.n, problem_.n);
      KILN_KEEP_ROLLED
      for (Index k_tile = 0; k_tile < work.k_tiles; ++k_tile, advance()) {
        const Index k = problem_.k_tile(work, k_tile) * Config::A::k;
        empty(stage_).wait(phase_ ^ 1);
        if (leads() && native::elect_one()) {
          full(stage_).arrive_and_expect(loader_a.tma_bytes() +
                                         (loads_b ? loader_b.tma_bytes() : 0));
          loader_a.start_tma(tile_a(stage_), k, full(stage_));
          if (loads_b && k_tile >= early_k_tiles)
            loader_b.start_tma(tile_b(stage_), k, full(stage_));
        }
        loader_a.start_copies(tile_a(stage_), k, problem_.k);
        if (loads_b) loader_b.start_copies(tile_b(stage_), k, problem_.k);
        if constexpr (uses_cp_async) full(stage_).arrive_after_async_copies();
      }
      loads_b = !Config::keeps_b;
      early_k_tiles = 0;
      // The stages hold the consumers' sums between these two.
      if constexpr (Cluster::k > 1) {
        native::sync_cluster();
        native::meet_cluster();
      }
    });
    if constexpr (uses_cp_async) native::finish_copies_to_shared();
    // A block must outlive the others' arrivals at its mbarriers. A barrier of the cluster would
    // show only that they were sent.
    if constexpr (sharers > 1) {
      KILN_KEEP_ROLLED
      for (u32 i = 0; i < Config::stages; ++i, advance()) empty(stage_).wait(phase_ ^ 1);
    }
  }

  template <class Epilogue, class... Arguments>
  KILN_DEVICE void consume(Epilogue epilogue, const Arguments&... arguments) {
    wait_for_earlier_kernels();
    Consumer consumer;
    const u32 own_turn = warp_ / 4;
    u32 turn = 0;
    each_work_tile([&](const WorkTile<Index>& work, bool is_last) KILN_INLINE {
      if (Config::ping_pong && turn++ % 2 != own_turn) return skip(static_cast<u32>(work.k_tiles));
      const Rows rows(problem_, work.matrix,
                      work.m + static_cast<Index>(first_row() + warp_ % 4 * 16), work.n,
                      static_cast<int>((blockIdx.x + warp_) % Cluster::k));
      auto finish =
          epilogue.template prepare<Config::buffer_bytes>(rows, buffer_of(warp_), arguments...);
      if (turn > 1) native::wait_at_barrier(1 + own_turn, 2 * native::warpgroup_threads);
      accumulate(consumer, work.k_tiles, [&]() KILN_INLINE {
        if (Config::ping_pong && !is_last)
          native::arrive_at_barrier(2 - own_turn, 2 * native::warpgroup_threads);
      });
      each_subtile(consumer, rows, Problem::may_be_empty && work.k_tiles == 0, finish);
    });
    epilogue.drain();
  }

 private:
  using T = typename Config::T;
  using Consumer = typename Config::Consumer;
  using Cut = typename Config::Cut;
  using Rows = WarpRows<Cut, Cluster::k, Index>;
  using Accumulator = typename Consumer::Accumulator;
  using Fragment = decltype(Consumer().template fragment<Cut::width, Config::products>(0, 0));
  /// A fragment in pieces of 16 bytes.
  static constexpr int chunks = sizeof(Fragment) / 16;
  using Chunk = Pack<Accumulator, 4>;

  KILN_DEVICE bool leads() const { return warp_ == consumer_warps; }
  KILN_DEVICE u32 first_row() const { return warp_ / 4 % Config::cooperating * Config::rows; }

  /// The stages start the block's shared memory, whose alignment suits the swizzle.
  KILN_DEVICE static T* tile_a(u32 stage) {
    return dynamic_shared<T>() + stage * (Config::A::size + Config::B::size);
  }
  KILN_DEVICE static T* tile_b(u32 stage) { return tile_a(stage) + Config::A::size; }
  KILN_DEVICE static u8* buffer_of(u32 warp) {
    return reinterpret_cast<u8*>(tile_a(Config::stages)) + warp * Config::buffer_bytes;
  }
  KILN_DEVICE static native::Mbarrier& full(u32 stage) {
    return reinterpret_cast<native::Mbarrier*>(buffer_of(consumer_warps))[stage];
  }
  KILN_DEVICE static native::Mbarrier& empty(u32 stage) { return full(Config::stages + stage); }

  KILN_DEVICE void advance() {
    stage_ = stage_ + 1 == Config::stages ? 0 : stage_ + 1;
    phase_ ^= stage_ == 0 ? 1 : 0;
  }
  KILN_DEVICE void skip(u32 k_tiles) {
    phase_ ^= (stage_ + k_tiles) / Config::stages % 2;
    stage_ = (stage_ + k_tiles) % Config::stages;
  }

  KILN_DEVICE static void release(u32 stage) {
    const u32 lane = threadIdx.x % wave_size;
    if (lane >= sharers) return;
    if constexpr (sharers > 1) return empty(stage).arrive_in_block(lane);
    empty(stage).arrive();
  }

  /// This block's part of one of the cluster's.
  KILN_DEVICE WorkTile<Index> work_tile(Index number) const {
    const Index rank = blockIdx.x % Cluster::size;
    WorkTile<Index> work =
        problem_.template work_tile<Cluster::m * Config::m, Cluster::n * Config::n, Config::A::k>(
            number);
    work.m += rank % Cluster::m * Config::m;
    work.n += rank % Cluster::n * Config::n;
    const Index before = work.k_tiles * (rank % Cluster::k) / Cluster::k;
    work.k_tiles = work.k_tiles * (rank % Cluster::k + 1) / Cluster::k - before;
    work.first_k_tile += before;
    return work;
  }

  /// Calls `visit(work tile, whether it is the last)` for each of the block's.
  template <class Visit>
  KILN_DEVICE void each_work_tile(const Visit& visit) const {
    const Index step = gridDim.x / Cluster::size;
    KILN_KEEP_ROLLED
    for (Index number = blockIdx.x / Cluster::size; number < problem_.work_tiles; number += step)
      visit(work_tile(number), number + step >= problem_.work_tiles);
  }

  /// Starts TMA's loads of B for the first k tiles of the first work tile, and gives how many. An
  /// mbarrier counts their bytes even if they come before it is told to expect them.
  KILN_DEVICE Index start_first_b(const OperandB& b) const {
    if (!LoaderB::uses_tma || !leads()) return 0;
    const WorkTile<Index> work = work_tile(blockIdx.x / Cluster::size);
    const LoaderB loader(b, work.batch, work.n, problem_.n);
    const Index count = least<Index>(work.k_tiles, Config::stages);
    KILN_KEEP_ROLLED
    for (u32 stage = 0; stage < count; ++stage) {
      const Index k = problem_.k_tile(work, stage) * Config::A::k;
      if (native::elect_one()) loader.start_tma(tile_b(stage), k, full(stage));
    }
    return count;
  }

  /// `started` is called once all have been given to wgmma.
  template <class Started>
  KILN_DEVICE void accumulate(Consumer& consumer, Index k_tiles, const Started& started) {
    u32 previous = 0;
    consumer.reset();
    KILN_KEEP_ROLLED
    for (Index k_tile = 0; k_tile < k_tiles; ++k_tile, advance()) {
      full(stage_).wait(phase_);
      if constexpr (uses_cp_async) native::fence_async_proxy();
      const u32 stage_of_b = Config::keeps_b ? static_cast<u32>(k_tile) : stage_;
      consumer.multiply(tile_a(stage_), tile_b(stage_of_b), first_row(), k_tile == 0);
      if constexpr (Consumer::is_asynchronous) {
        // One k tile's wgmma stays in flight, so a stage is released one step late.
        consumer.wait_for_all_but_last();
        if (k_tile > 0) release(previous);
        previous = stage_;
      } else {
        release(stage_);
      }
    }
    started();
    if constexpr (Consumer::is_asynchronous) {
      consumer.wait_for_all();
      if (!Problem::may_be_empty || k_tiles > 0) release(previous);
    }
  }

  KILN_DEVICE static Fragment fragment_of(const Consumer& consumer, int subtile) {
    return consumer.template fragment<Cut::width, Config::products>(subtile / Cut::across,
                                                                    Cut::n_of(subtile));
  }

  /// Calls `finish(subtile, its whole sums)` for those that are this block's. Only the choice of
  /// registers is unrolled, so that the expression is compiled once.
  template <class Finish>
  KILN_DEVICE void each_subtile(const Consumer& consumer, const Rows& rows, bool is_empty,
                                Finish& finish) const {
    if constexpr (Cluster::k > 1) {
      native::wait_at_barrier(1, consumer_warps * wave_size);
      KILN_UNROLL
      for (int subtile = 0; subtile < Cut::count; ++subtile) {
        if (rows.has(subtile)) publish(subtile, fragment_of(consumer, subtile));
      }
      native::sync_cluster();
    }
    KILN_KEEP_ROLLED
    for (int subtile = rows.first; subtile < Cut::count; subtile = rows.after(subtile)) {
      if constexpr (Cluster::k > 1) {
        finish(subtile, cluster_sums(subtile));
      } else {
        finish(subtile, select<Cut::count + Problem::may_be_empty>(
                            is_empty ? Cut::count : subtile, [&](int i) {
                              return i < Cut::count ? fragment_of(consumer, i) : Fragment{};
                            }));
      }
    }
    if constexpr (Cluster::k > 1) {
      native::fence_async_proxy();
      native::meet_cluster();
    }
  }

  /// In the stages' memory, where a warp's lanes take turns.
  KILN_DEVICE Chunk* chunk_of(int subtile, int chunk) const {
    return dynamic_shared<Chunk>() + threadIdx.x % wave_size +
           ((warp_ * Cut::count + subtile) * chunks + chunk) * wave_size;
  }

  KILN_DEVICE void publish(int subtile, const Fragment& sums) const {
    const auto parts = bit_cast<Pack<Chunk, chunks>>(sums);
    KILN_UNROLL
    for (int i = 0; i < chunks; ++i) store_aligned(chunk_of(subtile, i)->values, parts.values[i]);
  }

  KILN_DEVICE Fragment cluster_sums(int subtile) const {
    return bit_cast<Fragment>(make_pack<chunks>([&](int i) {
      auto total = bit_cast<Chunk>(native::load_from_block(0, chunk_of(subtile, i)));
      KILN_UNROLL
      for (u32 block = 1; block < Cluster::k; ++block) {
        const auto part = bit_cast<Chunk>(native::load_from_block(block, chunk_of(subtile, i)));
        total = make_pack<4>([&](int j) { return op::add(total.values[j], part.values[j]); });
      }
      return total;
    }));
  }

  const Problem& problem_;
  u32 warp_;
  u32 stage_ = 0;
  /// The parity of the mbarriers' phase, which flips each time that the stages wrap around.
  u32 phase_ = 0;
};

/// The producer's threads come after the consumers', who need some of their registers. `epilogue`
/// is a StagedEpilogue or a TmaEpilogue, then the expression and its views.
template <class Config, class Problem, class OperandA, class OperandB, class... Epilogue>
KILN_DEVICE void contract_persistent(const Problem& problem, const OperandA& a, const OperandB& b,
                                     bool may_read_b_early, const Epilogue&... epilogue) {
  PersistentPipeline<Config, Problem, OperandA, OperandB> pipeline(problem, a, b);
  // For each thread, in eights. All start with the most that fit in 65,536 registers.
  constexpr int warpgroups = Config::consumers + 1;
  constexpr int all_registers = 512 / warpgroups / 8 * 8 * warpgroups;
  constexpr int producer_registers = decltype(pipeline)::uses_cp_async ? 104 : 40;
  constexpr int consumer_registers =
      (all_registers - producer_registers) / Config::consumers / 8 * 8;
  if (pipeline.is_producer()) {
    if constexpr (Config::consumers > 1) native::decrease_registers<producer_registers>();
    pipeline.produce(a, b, may_read_b_early);
  } else {
    if constexpr (Config::consumers > 1) native::increase_registers<consumer_registers>();
    pipeline.consume(epilogue...);
  }
}

}  // namespace kiln
