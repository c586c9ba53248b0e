// The gradient for the filter of a convolution in narrow groups, on mma.
//
// A block takes one slab of channels and one split of the tiles. For each tile it holds the image's
// footprint and the responses' gradients in shared memory, while the next are on their way: see
// footprint.h. The atom's k is 16 columns, its m two chunks of a row of taps, and its n a chunk of
// outputs. Where several groups share a chunk, the sums across groups are dropped.
#pragma once

#include <kiln/contract/footprint.h>

namespace kiln {

/// The steps of the epilogue's index. Each 16 columns of a block's tiles are a split of their own.
template <class Index>
struct FilterSteps {
  Index split, group, output, row, column, input;
  Index groups;
};

/// A warp's accumulators: an atom's for each of its steps, row of taps and chunk of outputs.
/// `Ragged` is whether a tile may have rows below an image's last window.
template <class Config, class T, bool Ragged>
class GradientWarpTile {
 public:
  /// The image's footprint ends with a column of zeros, which stands in for windows that do not
  /// exist.
  using Image = typename Config::template ImageFootprint<T>;
  using Gradients = Footprint<T, Config::rows, Config::columns, Config::slab_outputs>;

  /// Where there is no window, both factors must be 0: an infinite pixel would leave a NaN.
  template <class Index>
  KILN_DEVICE void multiply(const T* footprint, const T* gradients,
                            const Tiling<Index, Config::rows>& tiling, Index tile) {
    const Pixel<Index> top = tiling.window(tile, Config::named_column(true));
    const int column =
        tiling.template in_footprint<typename Config::Across>(Config::named_column(true));
    const auto lines = make_pack<steps>([&](int i) KILN_INLINE {
      return footprint +
             (top.exists ? Image::offset_of(column) + Config::first_input() +
                               Config::template named_chunk<Image>(Config::first_step() + i, true)
                         : Image::offset_of(Image::columns - 1));
    });
    const auto own_rows = static_cast<int>(least<Index>(tiling.rows - top.row, Config::rows));
    const auto rows = make_pack<4>([&](int i) KILN_INLINE {
      return Ragged ? shuffle(own_rows, Config::lane() % 4 * 2 + i % 2 + i / 2 * 16) : 0;
    });
    gradients += Config::named_column() * Gradients::pitch + Config::first_output();

    Pack<u32, 4> b[(Config::rows + 1) / 2][chunks];
    KILN_UNROLL
    for (int pixel = 0; pixel < Image::rows; ++pixel) {
      // Two rows come at a time, just before the first tap of the first.
      if (const int row = Down::window_at(pixel, 0, Config::rows); row >= 0 && row % 2 == 0) {
        const int named = least(row + Config::lane() / atom_columns, Config::rows - 1);
        KILN_UNROLL
        for (int n = 0; n < chunks; ++n)
          b[row / 2][n] =
              native::ldmatrix<true>(gradients + named * Gradients::row_pitch + n * chunk_channels);
      }
      KILN_UNROLL
      for (int step = 0; step < steps; ++step) {
        const auto words = native::ldmatrix<true>(lines.values[step] + pixel * Image::row_pitch);
        KILN_UNROLL
        for (int tap = 0; tap < Down::taps; ++tap) {
          const int row = Down::window_at(pixel, tap, Config::rows);
          if (row >= 0)
            add(accumulators_[step][tap], masked(words, row, rows), b[row / 2], row % 2);
        }
      }
    }
  }

  template <class Index, class... Epilogue>
  KILN_DEVICE void finish(const FilterSteps<Index>& to, Index split, Index first_group,
                          const Epilogue&... epilogue) const {
    KILN_UNROLL
    for (int at = 0; at < steps * chunks * 4; ++at) {
      const int step = at / (chunks * 4);
      const u32 chunk = 2 * (Config::first_step() + step) + at % 4 / 2;
      const u32 input =
          Config::first_input() + chunk % Config::tap_chunks * chunk_channels + Config::lane() / 4;
      const u32 output = Config::first_output() + at / 4 % chunks * chunk_channels +
                         Config::lane() % 4 * 2 + at % 2;
      const Index group = first_group + static_cast<Index>(output / Config::outputs);
      if (chunk >= Config::chunks || input / Config::inputs != output / Config::outputs ||
          group >= to.groups)
        continue;
      const Index flat = split * to.split + group * to.group +
                         static_cast<Index>(output % Config::outputs) * to.output +
                         static_cast<Index>(chunk / Config::tap_chunks) * to.column +
                         static_cast<Index>(input % Config::inputs) * to.input;
      const auto fragment = [&](int tap) KILN_INLINE {
        return AccumulatorFragment<Index, f32, 1>{
            true, flat + tap * to.row, {{accumulators_[step][tap][at % (chunks * 4)]}}};
      };
      KILN_UNROLL
      for (int tap = 0; tap < Down::taps; ++tap) apply_epilogue<1, 1>(tap, fragment, epilogue...);
    }
  }

 private:
  using Down = typename Config::Down;
  static constexpr int steps = Config::warp_steps;
  static constexpr int chunks = Config::warp_chunks;

  /// The atom's A, without the columns that have too few `rows` for this one.
  KILN_DEVICE static Pack<u32, 4> masked(const Pack<u32, 4>& words, int row,
                                         const Pack<int, 4>& rows) {
    return make_pack<4>([&](int i) KILN_INLINE {
      const int half = i / 2;
      const u32 mask = (row < rows.values[2 * half] ? 0xffffU : 0U) |
                       (row < rows.values[2 * half + 1] ? 0xffff0000U : 0U);
      return words.values[i] & (Ragged && row > 0 ? mask : ~0U);
    });
  }

  KILN_DEVICE static void add(f32* sums, const Pack<u32, 4>& a, const Pack<u32, 4>* b, int which) {
    KILN_UNROLL
    for (int n = 0; n < chunks; ++n)
      native::mma<T>(sums + 4 * n, a, {{b[n].values[2 * which], b[n].values[2 * which + 1]}});
  }

  f32 accumulators_[steps][Down::taps][chunks * 4] = {};
};

/// A block has one slab, and every `walkers`-th tile.
template <class Config, bool Ragged, int Stages, class Index, class Source, class GradientSource,
          class... Epilogue>
KILN_DEVICE void contract_grouped_gradient(const Extent<Index>& slabs, Index walkers,
                                           const Tiling<Index, Config::rows>& tiling,
                                           const Source& images, const GradientSource& gradients,
                                           const FilterSteps<Index>& to,
                                           const Epilogue&... epilogue) {
  using T = typename Source::Element;
  using WarpTile = GradientWarpTile<Config, T, Ragged>;
  using Image = typename WarpTile::Image;
  using Gradients = typename WarpTile::Gradients;
  const auto stage = [](u32 step) {
    return dynamic_shared<T>() + step % Stages * (Image::size + Gradients::size);
  };
  each_block(slabs.size * walkers, [&](Index block) KILN_INLINE {
    const Index walker = slabs.divide(block);
    const Index slab = block - walker * slabs.size;
    WarpTile warp_tile;
    // The first steps only fill the pipeline, and the last only drain it.
    constexpr u32 ahead = Stages - 1;
    Index next = walker;
    KILN_KEEP_ROLLED
    for (u32 step = 0; next - Index{ahead} * walkers < tiling.tiles; ++step, next += walkers) {
      if (next < tiling.tiles) {
        Image::template load<Config::threads>(
            stage(step), images, slab * Config::slab_inputs, [&](int column) KILN_INLINE {
              return tiling.template pixel<typename Config::Down, typename Config::Across>(next,
                                                                                           column);
            });
        Gradients::template load<Config::threads>(
            stage(step) + Image::size, gradients, slab * Config::slab_outputs,
            [&](int column) KILN_INLINE { return tiling.window(next, column); });
      }
      native::async_copy_commit_group();
      if (step + 1 < Stages) continue;
      native::async_copy_wait_group<ahead>();
      __syncthreads();
      const T* footprint = stage(step - ahead);
      warp_tile.multiply(footprint, footprint + Image::size, tiling, next - Index{ahead} * walkers);
      __syncthreads();
    }
    warp_tile.finish(to, walker * Config::column_warps + Config::first_column() / atom_columns,
                     slab * (Config::slab_inputs / Config::inputs), epilogue...);
  });
}

}  // namespace kiln
