// The contract family's main kernel: all the threads copy tiles of the factors into a ring in
// shared memory, and teams of them multiply.
#pragma once

#include <kiln/contract/cores.h>
#include <kiln/contract/epilogue.h>
#include <kiln/grid.h>

namespace kiln {

/// A block's teams, each a `Core`: `Down` x `Across` over the sums, and `Slices` over the depth of
/// each pair of tiles. `Width` is that of the epilogue's packs.
template <template <class, class, int, int> class CoreOf, class TileA, class TileB, int Down,
          int Across, int Slices, int Stages, int Width>
struct TiledPlan {
  using A = TileA;
  using B = TileB;
  using T = typename A::Element;
  static constexpr int rows = A::rows / Down;
  static constexpr int columns = B::rows / Across;
  static constexpr int depth = A::depth / Slices;
  using Core = CoreOf<A, B, rows, columns>;
  static constexpr int threads = Core::threads * Down * Across * Slices;
  static constexpr int slices = Slices;
  static constexpr int stages = Stages;
  static constexpr int width = Width;

  /// This thread's team.
  KILN_DEVICE static u32 row() { return threadIdx.x / (Core::threads * Across) % Down * rows; }
  KILN_DEVICE static u32 column() { return threadIdx.x / Core::threads % Across * columns; }
  KILN_DEVICE static u32 slice() { return threadIdx.x / (Core::threads * Across * Down) % Slices; }

  /// The ring starts the block's shared memory, whose alignment suits the swizzle.
  KILN_DEVICE static T* tile_a(u32 stage) {
    return dynamic_shared<T>() + stage * (A::size + B::size);
  }
  KILN_DEVICE static T* tile_b(u32 stage) { return tile_a(stage) + A::size; }
  KILN_DEVICE static u32 after(u32 stage) { return stage + 1 == Stages ? 0 : stage + 1; }

  KILN_DEVICE static void multiply(Core& core, u32 stage) {
    core.template multiply<depth>(tile_a(stage), tile_b(stage), row(), column(), slice() * depth);
  }

  template <class Index>
  KILN_DEVICE static Job<Index> job(const ContractSpace<Index>& product, Index number) {
    return product.template job<A::rows, B::rows, A::depth>(number);
  }
};

template <class Plan, class Index, class FactorA, class FactorB, class... Epilogue>
KILN_DEVICE void contract(const ContractSpace<Index>& product, const FactorA& a, const FactorB& b,
                          const Epilogue&... epilogue) {
  using A = typename Plan::A;
  using B = typename Plan::B;
  using Core = typename Plan::Core;
  constexpr int ahead = Plan::stages - 1;
  each_block(product.jobs, [&](Index number) KILN_INLINE {
    const Job<Index> job = Plan::job(product, number);
    const TileLoader<A, Plan::threads, FactorA, Index> left(a, job.batch, job.row, product.rows);
    const TileLoader<B, Plan::threads, FactorB, Index> right(b, job.batch, job.column,
                                                             product.columns);
    Core core;
    u32 filled = 0;
    u32 used = 0;
    // The first turns only fill the ring.
    KILN_KEEP_ROLLED
    for (Index step = 0; step < job.steps + ahead; ++step) {
      if (step >= ahead) {
        native::await_copy_groups<ahead - 1>();
        __syncthreads();
      }
      if (step < job.steps) {
        left.load(Plan::tile_a(filled), (job.first_step + step) * A::depth, product.depth);
        right.load(Plan::tile_b(filled), (job.first_step + step) * A::depth, product.depth);
        filled = Plan::after(filled);
      }
      native::close_copy_group();
      if (step < ahead) continue;
      Plan::multiply(core, used);
      used = Plan::after(used);
    }

    __syncthreads();
    using Sum = typename Core::Sum;
    const Stage<Sum, A::rows, B::rows, Plan::slices> stage{dynamic_shared<Sum>()};
    core.each_sum([&](u32 row, u32 column, const auto& sums) KILN_INLINE {
      stage.put(Plan::slice(), Plan::row() + row, Plan::column() + column, sums);
    });
    __syncthreads();
    stage.template finish<Plan::threads, Plan::width>(product, job.matrix, job.row, job.column,
                                                      epilogue...);
  });
}

}  // namespace kiln
