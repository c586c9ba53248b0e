// A product of a very few rows, m x k, by weights, n x k. It takes as long as reading those.
//
// A block takes a few whole rows of the weights, and copies them all to shared memory at once,
// before it waits for the earlier kernels if none of those writes them. So memory stays busy while
// they end. Its threads divide k. Each holds its packs of the m rows in registers, and has a sum
// for every result of the block. Those are added up within each wave, and then in wave order.
//
// A prologue, such as a norm, is a reduction that every block computes. It leaves the one row at
// the start of shared memory, ahead of the weights.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/grid.h>
#include <kiln/platform/dependent_launch.h>
#include <kiln/platform/streaming.h>

namespace kiln {

/// A block has `M` x `N` results of each of the `Products`. A thread has up to `Packs` along k.
template <class T, int Threads, int Packs, int M, int N, int Products, bool HasPrologue>
struct GemvConfig {
  using Element = T;
  static constexpr int threads = Threads;
  static constexpr int packs = Packs;
  static constexpr int m = M;
  static constexpr int n = N;
  static constexpr int products = Products;
  static constexpr bool has_prologue = HasPrologue;
  static constexpr int width = 16 / sizeof(T);
  static constexpr int lines = Products * N;
  static constexpr int sums = M * lines;
  static_assert(sums <= 32 && (sums & (sums - 1)) == 0);

  KILN_DEVICE static u32 column(int pack) {
    return (pack * Threads + threadIdx.x % Threads) * width;
  }
};

/// For each product, a matrix whose rows are dense, and with `Aligned` start at 16 bytes.
template <class T, class Index, int Products, bool Aligned>
struct GemvWeights {
  static constexpr bool aligned = Aligned;

  const T* data[Products];
  Index stride;
};

/// Adds each of `sums` up over the wave. Every exchange halves how many a lane has, so the lane
/// ends with the total of `lane / (wave_size / Count)`.
template <int Mask = wave_size / 2, int Count>
KILN_DEVICE f32 fold_in_wave(const Pack<f32, Count>& sums) {
  if constexpr (Mask == 0) {
    return sums.values[0];
  } else {
    constexpr int half = Count / 2;
    const bool is_upper = (threadIdx.x & Mask) != 0;
    return fold_in_wave<Mask / 2>(make_pack<greatest(half, 1)>([&](int i) KILN_INLINE {
      const f32 low = sums.values[i];
      const f32 high = sums.values[i + half];
      return (is_upper ? high : low) +
             shuffle(is_upper ? low : high, threadIdx.x % wave_size ^ Mask);
    }));
  }
}

template <class Config, class Index>
class GemvBlock {
 public:
  using T = typename Config::Element;

  KILN_DEVICE GemvBlock(const ProblemShape<Index>& problem, Index number)
      : problem_(problem), first_n_(number * Config::n), k_(static_cast<u32>(problem.k)) {}

  /// A thread copies the packs that it will read. A line past the end of n is the last again.
  /// They have no cache hint, with which ptxas 13.0 can write an illegal instruction.
  template <class Weights>
  KILN_DEVICE void start_copies(const Weights& weights) const {
    KILN_UNROLL
    for (int pack = 0; pack < Config::packs; ++pack) {
      if (!has(pack)) continue;
      KILN_UNROLL
      for (int line = 0; line < Config::lines; ++line) {
        const Index n = least(first_n_ + line / Config::products, problem_.n - 1);
        const T* from =
            weights.data[line % Config::products] + n * weights.stride + Config::column(pack);
        if constexpr (Weights::aligned) {
          native::start_copy_to_shared(slot(line, pack), from);
        } else {
          store_aligned<width>(slot(line, pack), load_unaligned<width>(from));
        }
      }
    }
  }

  /// The index of `rows` is that of a row-major m x k. The sums go by m, then n, then product.
  template <class Rows>
  KILN_DEVICE Pack<f32, Config::sums> multiply(const Rows& rows) const {
    const auto own = make_pack<Config::packs * Config::m>([&](int i) KILN_INLINE {
      const int pack = i / Config::m;
      const Index m = least<Index>(i % Config::m, problem_.m - 1);
      return rows.template open<width>(m * problem_.k +
                                       static_cast<Index>(has(pack) ? Config::column(pack) : 0));
    });
    // Or ptxas moves each load down to its use, where it waits by itself.
    native::sync_lanes();
    native::finish_copies_to_shared();
    Pack<f32, Config::sums> sums = {};
    KILN_UNROLL
    for (int pack = 0; pack < Config::packs; ++pack) {
      if (!has(pack)) continue;
      KILN_UNROLL
      for (int line = 0; line < Config::lines; ++line) {
        const Pack<T, width> weights = load_aligned<width>(slot(line, pack));
        KILN_UNROLL
        for (int i = 0; i < width * Config::m; ++i) {
          const int m = i % Config::m;
          const T element = own.values[pack * Config::m + m].values[i / Config::m];
          f32& sum = sums.values[m * Config::lines + line];
          sum = math::fma(convert<f32>(weights.values[i / Config::m]), convert<f32>(element), sum);
        }
      }
    }
    return sums;
  }

  /// One thread has each result. This is its index in the epilogue's views, and -1 for any other.
  KILN_DEVICE Index result() const {
    const auto m = static_cast<Index>(threadIdx.x / Config::n);
    const Index n = first_n_ + static_cast<Index>(threadIdx.x % Config::n);
    return m < problem_.m && n < problem_.n ? m * problem_.n + n : -1;
  }

  /// For a thread that has a result, each product's total.
  KILN_DEVICE static Pack<f32, Config::products> add_up(const Pack<f32, Config::sums>& sums) {
    constexpr int waves = Config::threads / wave_size;
    constexpr int lanes = wave_size / Config::sums;
    __shared__ f32 parts[waves][Config::sums];
    const f32 part = fold_in_wave(sums);
    if (threadIdx.x % lanes == 0)
      parts[threadIdx.x / wave_size][threadIdx.x % wave_size / lanes] = part;
    __syncthreads();
    return make_pack<Config::products>([&](int product) KILN_INLINE {
      const u32 sum = threadIdx.x * Config::products % Config::sums + product;
      f32 total = parts[0][sum];
      KILN_UNROLL
      for (int wave = 1; wave < waves; ++wave) total += parts[wave][sum];
      return total;
    });
  }

 private:
  static constexpr int width = Config::width;

  /// Only the last may be missing.
  KILN_DEVICE bool has(int pack) const {
    return pack + 1 < Config::packs || Config::column(pack) < k_;
  }
  KILN_DEVICE T* slot(int line, int pack) const {
    return dynamic_shared<T>() + ((Config::has_prologue + line) * k_ + Config::column(pack));
  }

  const ProblemShape<Index>& problem_;
  Index first_n_;
  u32 k_;
};

/// For two products, the expression's first argument is a Pack of their sums.
template <class Config, class Index, class Rows, class Weights, class Prologue, class Expression,
          class... Views>
KILN_DEVICE void contract_gemv(const ProblemShape<Index>& problem, const Rows& rows,
                               const Weights& weights, bool may_read_weights_early,
                               const Prologue& prologue, const Expression& expression,
                               const Views&... views) {
  each_block(problem.work_tiles, [&](Index number) KILN_INLINE {
    const GemvBlock<Config, Index> block(problem, number);
    if (!may_read_weights_early) wait_for_earlier_kernels();
    block.start_copies(weights);
    wait_for_earlier_kernels();
    const Index result = block.result();
    // The epilogue's loads are in flight with those of the rows.
    [&](auto&&... packs) KILN_INLINE {
      prologue();
      const auto totals = block.add_up(block.multiply(rows));
      if (result < 0) return;
      if constexpr (Config::products == 1) {
        expression(totals.values[0], packs.values[0]...);
      } else {
        expression(totals, packs.values[0]...);
      }
      (close(packs), ...);
    }(views.template open<1>(greatest<Index>(result, 0))...);
  });
}

}  // namespace kiln
