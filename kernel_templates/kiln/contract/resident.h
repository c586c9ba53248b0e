// The tiled design on sm_90. Four waves do nothing but fill the ring, so the teams never stop for
// it, and they run ahead into the next job while the teams finish this one. A block stays on its
// multiprocessor until no job is left.
#pragma once

#include <kiln/contract/tiled.h>
#include <kiln/contract/wgmma.h>

namespace kiln {

constexpr int feeding_threads = 128;

/// A factor whose tiles are bulk copies. `matrices` gives each batch's coordinate in the map.
template <class Layout>
struct BulkFactor {
  const native::TensorMap& map;
  Layout matrices;
};

/// Starts the copies of a job's tiles. Any factor but a BulkFactor is gathered by all the feeders.
template <class Tile, class Factor, class Index>
struct Feed : TileLoader<Tile, feeding_threads, Factor, Index> {
  static constexpr u32 bulk_bytes = 0;
  using TileLoader<Tile, feeding_threads, Factor, Index>::TileLoader;

  KILN_DEVICE void start(typename Tile::Element* tile, Index k, Index depth,
                         native::Gate& /*gate*/) const {
    this->load(tile, k, depth);
  }
};

template <class Tile, class Layout, class Index>
struct Feed<Tile, BulkFactor<Layout>, Index> {
  static constexpr u32 bulk_bytes = Tile::size * sizeof(typename Tile::Element);

  KILN_DEVICE Feed(const BulkFactor<Layout>& factor, Index batch, Index row, Index /*rows*/)
      : map(factor.map), matrix(factor.matrices.offset(batch)), row(row) {}

  KILN_DEVICE void start(typename Tile::Element* tile, Index k, Index /*depth*/,
                         native::Gate& gate) const {
    if (threadIdx.x % feeding_threads != 0) return;
    KILN_UNROLL
    for (u32 along = 0; along < Tile::length; along += Tile::panel) {
      native::start_bulk_copy(tile + along * Tile::lines, map, (Tile::along_rows ? row : k) + along,
                              Tile::along_rows ? k : row, matrix, gate);
    }
  }

  const native::TensorMap& map;
  i32 matrix, row;
};

/// One thread's part in a block. After the ring, its shared memory has a patch of sums for each of
/// the teams' waves, and two gates for each stage.
template <class Plan, class FactorA, class FactorB, class Index>
class Resident {
 public:
  using Left = Feed<typename Plan::A, FactorA, Index>;
  using Right = Feed<typename Plan::B, FactorB, Index>;
  static constexpr bool gathers = Left::bulk_bytes == 0 || Right::bulk_bytes == 0;

  KILN_DEVICE explicit Resident(const ContractSpace<Index>& product) : product_(product) {
    if (threadIdx.x < Plan::stages) {
      filled(threadIdx.x).set_up(1 + (gathers ? feeding_threads : 0));
      emptied(threadIdx.x).set_up(waves);
      native::sync_with_async();
    }
    __syncthreads();
  }

  KILN_DEVICE void feed(const FactorA& a, const FactorB& b) {
    const bool leads = threadIdx.x == Plan::threads;
    if (!gathers && !leads) return;
    each_job([&](const Job<Index>& job) KILN_INLINE {
      const Left left(a, job.batch, job.row, product_.rows);
      const Right right(b, job.batch, job.column, product_.columns);
      KILN_KEEP_ROLLED
      for (Index step = 0; step < job.steps; ++step, advance()) {
        const Index k = (job.first_step + step) * Plan::A::depth;
        emptied(stage_).await(lap_ ^ 1);
        if (leads) filled(stage_).arrive_expecting(Left::bulk_bytes + Right::bulk_bytes);
        left.start(Plan::tile_a(stage_), k, product_.depth, filled(stage_));
        right.start(Plan::tile_b(stage_), k, product_.depth, filled(stage_));
        if constexpr (gathers) filled(stage_).arrive_after_copies();
      }
    });
    if constexpr (gathers) native::finish_copies_to_shared();
  }

  template <class... Epilogue>
  KILN_DEVICE void multiply(const Epilogue&... epilogue) {
    const bool leads_wave = threadIdx.x % wave_size == 0;
    each_job([&](const Job<Index>& job) KILN_INLINE {
      Core core;
      u32 previous = 0;
      KILN_KEEP_ROLLED
      for (Index step = 0; step < job.steps; ++step, advance()) {
        filled(stage_).await(lap_);
        if constexpr (gathers) native::sync_with_async();
        Plan::multiply(core, stage_);
        core.catch_up();
        if (step > 0 && leads_wave) emptied(previous).arrive();
        previous = stage_;
      }
      core.finish();
      if (leads_wave) emptied(previous).arrive();
      finish(core, job, epilogue...);
    });
  }

 private:
  using Core = typename Plan::Core;
  using Patch = Stage<f32, 16, 64, 1>;
  static constexpr int waves = Plan::threads / wave_size;

  KILN_DEVICE static f32* patch_of(u32 wave) {
    return reinterpret_cast<f32*>(Plan::tile_a(Plan::stages)) + wave * Patch::size;
  }
  KILN_DEVICE static native::Gate& filled(u32 stage) {
    return reinterpret_cast<native::Gate*>(patch_of(waves))[stage];
  }
  KILN_DEVICE static native::Gate& emptied(u32 stage) { return filled(Plan::stages + stage); }

  KILN_DEVICE void advance() {
    stage_ = Plan::after(stage_);
    lap_ ^= stage_ == 0 ? 1 : 0;
  }

  template <class Work>
  KILN_DEVICE void each_job(const Work& work) const {
    KILN_KEEP_ROLLED
    for (Index number = blockIdx.x; number < product_.jobs; number += gridDim.x)
      work(Plan::job(product_, number));
  }

  template <class... Epilogue>
  KILN_DEVICE void finish(const Core& core, const Job<Index>& job,
                          const Epilogue&... epilogue) const {
    const Patch patch{patch_of(threadIdx.x / wave_size)};
    // Only the choice of registers is unrolled, so that the expression is compiled once.
    KILN_KEEP_ROLLED
    for (int turn = 0; turn < Core::patches; ++turn) {
      KILN_UNROLL
      for (int which = 0; which < Core::patches; ++which) {
        if (which != turn) continue;
        core.each_sum(which, [&](u32 row, u32 column, const auto& sums)
                                 KILN_INLINE { patch.put(0, row, column, sums); });
      }
      native::sync_wave();
      patch.template finish<wave_size, Plan::width>(
          product_, job.matrix, job.row + static_cast<Index>(Plan::row() + Core::row_of(turn)),
          job.column + static_cast<Index>(Plan::column() + Core::column_of(turn)), epilogue...);
      native::sync_wave();
    }
  }

  const ContractSpace<Index>& product_;
  /// The place in the ring, and whether it is on an odd lap.
  u32 stage_ = 0;
  u32 lap_ = 0;
};

/// The feeders follow the plan's threads. Where there are two teams, they give them registers.
template <class Plan, class Index, class FactorA, class FactorB, class... Epilogue>
KILN_DEVICE void contract_resident(const ContractSpace<Index>& product, const FactorA& a,
                                   const FactorB& b, const Epilogue&... epilogue) {
  Resident<Plan, FactorA, FactorB, Index> part(product);
  constexpr int feeders_registers = decltype(part)::gathers ? 104 : 40;
  if (threadIdx.x >= Plan::threads) {
    if constexpr (Plan::threads > 128) native::give_up_registers<feeders_registers>();
    part.feed(a, b);
  } else {
    if constexpr (Plan::threads > 128) native::take_registers<(504 - feeders_registers) / 2>();
    part.multiply(epilogue...);
  }
}

}  // namespace kiln
