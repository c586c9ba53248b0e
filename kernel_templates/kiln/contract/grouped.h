// A convolution in narrow groups, down to a depthwise one, on mma. It is also the gradient for the
// image, which is a convolution for each phase of the stride.
//
// A block keeps the filter of one slab of channels in shared memory, and takes tiles of windows one
// after another: see footprint.h. The atom's m is 16 columns, its n a chunk of outputs, and its k
// two chunks of a row of taps. Where several groups share a chunk, B is block-diagonal. The
// accumulators reach the epilogue through the footprint's memory.
#pragma once

#include <kiln/contract/footprint.h>

namespace kiln {

/// A slab's filter in shared memory, without the zeros: a line of taps and inputs for each output.
/// It comes in aligned packs of `Width`, which run along the outputs or else along the inputs.
template <class Config, class T, int Width, bool AlongOutputs>
struct SlabFilter {
  static constexpr int line = Config::Down::taps * Config::Across::taps * Config::inputs;
  static constexpr int pitch = conflict_free_pitch(line);
  static constexpr int size = Config::slab_outputs * pitch;

  T* data;

  /// Starts to fill it.
  template <class Filter, class Index>
  KILN_DEVICE void load(const Filter& filter, const typename Filter::Where& origin,
                        Index first_output, Index outputs) const {
    // Calls `use(whether the pack is in the filter, its address)`.
    const auto with_source = [&](u32 pack, const auto& use) KILN_INLINE {
      const Index output = first_output + static_cast<Index>(output_of(pack));
      const auto at = filter.k.locate(k_of(pack), filter.mn.locate(output, origin));
      return use(pack < packs && output < outputs && filter.has(at), filter.data + at.values[0]);
    };
    if constexpr (!AlongOutputs && native::has_async_copy<Width * sizeof(T)>) {
      for (u32 pack = threadIdx.x; pack < packs; pack += Config::threads) {
        with_source(pack, [&](bool exists, const T* from) KILN_INLINE {
          native::async_copy<Width>(place_of(pack), from, exists ? Width : 0);
        });
      }
    } else {
      // All of a batch's loads come before any store, so that they are in flight together.
      constexpr int batch = least((packs - 1) / Config::threads + 1, Width > 2 ? 6 : 16);
      using Bits = Words<sizeof(T) * Width>;
      KILN_KEEP_ROLLED
      for (u32 first = threadIdx.x; first < packs; first += batch * Config::threads) {
        const auto loaded = make_pack<batch>([&](int i) KILN_INLINE {
          return with_source(first + i * Config::threads,
                             [](bool exists, const T* from) KILN_INLINE {
                               Bits bits = {};
                               if (exists) bits = *reinterpret_cast<const Bits*>(from);
                               return bits;
                             });
        });
        KILN_UNROLL
        for (int i = 0; i < batch; ++i) {
          const u32 pack = first + i * Config::threads;
          if (pack < packs) put(place_of(pack), bit_cast<Pack<T, Width>>(loaded.values[i]));
        }
      }
    }
  }

  /// This lane's word of B: two inputs of a chunk, for one output.
  KILN_DEVICE u32 word(u32 output, int row_tap, u32 chunk) const {
    const int tap = row_tap * Config::Across::taps + chunk / Config::tap_chunks;
    const T* own = data + (output * pitch + tap * Config::inputs);
    const int group = output / Config::outputs % Config::bundle;
    const int input = chunk % Config::tap_chunks * chunk_channels + Config::lane() % 4 * 2 -
                      group * Config::inputs;
    const auto has = [](int i) { return Config::bundle == 1 || u32(i) < u32{Config::inputs}; };
    if constexpr (Config::inputs == 1) {
      return bit_cast<u16>(*own) * (input == 0 ? 1U : input == -1 ? 1U << 16 : 0U);
    } else if constexpr (Config::inputs % 2 == 0) {
      return has(input) ? bit_cast<u32>(load_aligned<2>(own + input)) : 0;
    } else {
      return bit_cast<u32>(
          make_pack<2>([&](int i) { return has(input + i) ? own[input + i] : T{}; }));
    }
  }

 private:
  static constexpr int packs = Config::slab_outputs * line / Width;
  static constexpr int line_packs = AlongOutputs ? line : line / Width;

  KILN_DEVICE static u32 output_of(u32 pack) {
    return pack / line_packs * (AlongOutputs ? Width : 1);
  }
  KILN_DEVICE static u32 k_of(u32 pack) { return pack % line_packs * (AlongOutputs ? 1 : Width); }
  KILN_DEVICE T* place_of(u32 pack) const { return data + (output_of(pack) * pitch + k_of(pack)); }

  KILN_DEVICE static void put(T* to, const Pack<T, Width>& pack) {
    if constexpr (!AlongOutputs) store_aligned(to, pack);
    KILN_UNROLL
    for (int i = 0; i < (AlongOutputs ? Width : 0); ++i) to[i * pitch] = pack.values[i];
  }
};

/// Where the responses go: the steps of the epilogue's index. It takes packs of `Width` channels.
/// Unless they are `ChannelsLast`, adjacent threads take adjacent columns.
template <class Index, class Phases, int Width, bool ChannelsLast>
struct Responses {
  static constexpr int width = Width;
  static constexpr bool channels_last = ChannelsLast;

  Index image_step, row_step, column_step, channel_step;
  Index channels;
  Phases phase;
};

/// A tile's accumulators in shared memory.
template <class Config, bool ChannelsLast>
struct ResponseTile {
  static constexpr int pitch =
      ChannelsLast ? conflict_free_pitch(Config::slab_outputs) : Config::slab_outputs + 2;
  static constexpr int size = Config::rows * Config::columns * pitch;

  f32* data;

  /// A thread that takes a chunk reads it in two halves, which the swizzle keeps in other banks.
  KILN_DEVICE f32* at(int row, u32 column, u32 output) const {
    const u32 swizzle = ChannelsLast ? output / 32 % 2 * 4 : 0;
    return data + ((row * Config::columns + column) * pitch + (output ^ swizzle));
  }

  template <class Index, class Out, class... Epilogue>
  KILN_DEVICE void finish(const Tiling<Index, Config::rows>& tiling, Index tile, const Out& out,
                          Index first, Index first_output, const Epilogue&... epilogue) const {
    constexpr int width = Out::width;
    constexpr int packs = Config::slab_outputs / width;
    constexpr int in_flight = least(Config::rows, width > 2 ? 4 : 8);
    constexpr int parts = (Config::rows - 1) / in_flight + 1;
    KILN_KEEP_ROLLED
    for (u32 item = threadIdx.x; item < parts * Config::columns * packs; item += Config::threads) {
      const int first_row = parts > 1 ? item / (Config::columns * packs) * in_flight : 0;
      const u32 column = (ChannelsLast ? item / packs : item) % Config::columns;
      const u32 output = (ChannelsLast ? item : item / Config::columns) % packs * width;
      const Pixel<Index> top = tiling.window(tile, column);
      const Index channel = first_output + static_cast<Index>(output);
      if (!top.exists || channel >= out.channels) continue;
      const Index flat = first + top.image * out.image_step + top.row * out.row_step +
                         top.column * out.column_step + channel * out.channel_step;
      const auto fragment = [&](int i) KILN_INLINE {
        const int row = first_row + i;
        return AccumulatorFragment<Index, f32, width>{
            row < Config::rows && top.row + row < tiling.rows, flat + row * out.row_step,
            get<width>(least(row, Config::rows - 1), column, output)};
      };
      apply_epilogue<width, in_flight>(0, fragment, epilogue...);
    }
  }

 private:
  template <int Width>
  KILN_DEVICE Pack<f32, Width> get(int row, u32 column, u32 output) const {
    constexpr int part = least(Width, 4);
    return bit_cast<Pack<f32, Width>>(make_pack<Width / part>(
        [&](int i) { return load_aligned<part>(at(row, column, output + i * part)); }));
  }
};

/// A warp's accumulators: for each row of the tile and each of its chunks of outputs, an atom's.
template <class Config, class T>
class GroupedWarpTile {
 public:
  /// `column` is the first tap of the window that this lane names.
  template <class Filter>
  KILN_DEVICE void multiply(const T* column, const Filter& filter) {
    constexpr int whole_steps = Config::chunks / 2;
    if constexpr (whole_steps * Config::Down::taps * Config::rows * chunks <= most_unrolled_atoms) {
      KILN_UNROLL
      for (int i = 0; i < whole_steps; ++i) step<2>(i, column, filter);
    } else {
      KILN_KEEP_ROLLED
      for (int i = 0; i < whole_steps; ++i) step<2>(i, column, filter);
    }
    if constexpr (Config::chunks % 2 == 1) step<1>(whole_steps, column, filter);
  }

  /// Calls `visit(row, column, output)` for each pair of adjacent outputs that this lane has.
  template <class Visit>
  KILN_DEVICE static void at_pair(int pair, const Visit& visit) {
    visit(pair / (2 * chunks), Config::first_column() + Config::lane() / 4 + pair % 2 * 8,
          Config::first_output() + pair / 2 % chunks * chunk_channels + Config::lane() % 4 * 2);
  }
  static constexpr int pairs = Config::rows * Config::warp_chunks * 2;

  template <class Tile>
  KILN_DEVICE void put(const Tile& tile) const {
    KILN_UNROLL
    for (int pair = 0; pair < pairs; ++pair) {
      at_pair(pair, [&](int row, int column, int output) KILN_INLINE {
        store_aligned<2>(tile.at(row, column, output),
                         {{accumulators_[2 * pair], accumulators_[2 * pair + 1]}});
      });
    }
  }

  KILN_DEVICE bool may_have_nan() const {
    f32 sums[4] = {};
    KILN_UNROLL
    for (int i = 0; i < 2 * pairs; ++i) sums[i % 4] += accumulators_[i];
    const f32 sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return sum != sum;
  }

 private:
  using Down = typename Config::Down;
  using Image = typename Config::template ImageFootprint<T>;
  static constexpr int chunks = Config::warp_chunks;
  /// A longer loop outgrows the instruction cache.
  static constexpr int most_unrolled_atoms = 256;

  template <int Chunks, class Filter>
  KILN_DEVICE void step(int number, const T* column, const Filter& filter) {
    Pack<u32, 2> b[Down::taps][chunks] = {};
    KILN_UNROLL
    for (int at = 0; at < Down::taps * chunks * Chunks; ++at) {
      const int tap = at / (chunks * Chunks);
      const int n = at / Chunks % chunks;
      b[tap][n].values[at % Chunks] =
          filter.word(Config::first_output() + n * chunk_channels + Config::lane() / 4, tap,
                      2 * number + at % Chunks);
    }
    const T* line = column + Config::template named_chunk<Image>(number);
    KILN_UNROLL
    for (int pixel = 0; pixel < Image::rows; ++pixel) {
      Pack<u32, 4> a = native::ldmatrix<false>(line + pixel * Image::row_pitch);
      if constexpr (Chunks == 1) a.values[2] = a.values[3] = 0;
      KILN_UNROLL
      for (int at = 0; at < Down::taps * chunks; ++at) {
        const int row = Down::window_at(pixel, at / chunks, Config::rows);
        if (row >= 0)
          native::mma<T>(accumulators_ + (row * chunks + at % chunks) * 4, a,
                         b[at / chunks][at % chunks]);
      }
    }
  }

  f32 accumulators_[2 * pairs] = {};
};

/// One response from its own products alone, straight from global memory.
template <class Config, class Source, class Filter, class Index>
KILN_DEVICE f32 response_alone(const Source& images, const Filter& filter,
                               const typename Filter::Where& of_output, const Pixel<Index>& window,
                               Index first_input) {
  using Down = typename Config::Down;
  using Across = typename Config::Across;
  f32 sum = 0;
  KILN_KEEP_ROLLED
  for (int k = 0; k < Down::taps * Across::taps * Config::inputs; ++k) {
    const int tap = k / Config::inputs;
    const Pixel<Index> at{true, window.image,
                          window.row * Down::stride + tap / Across::taps * Down::dilation,
                          window.column * Across::stride + tap % Across::taps * Across::dilation};
    const auto weight = filter.k.locate(k, of_output);
    if (!filter.has(weight)) continue;
    const f32 x =
        images.has_row(at.row) && images.has_column(at.column)
            ? convert<f32>(images.data[images.offset(at, first_input + k % Config::inputs)])
            : 0;
    sum = math::fma(x, convert<f32>(filter.data[weight.values[0]]), sum);
  }
  return sum;
}

/// A block has one slab and one phase, and every `walkers`-th tile.
template <class Index>
struct GroupedGrid {
  Extent<Index> slabs, phases;
  Index walkers;
};

/// The filter's batch is the phases, its mn the output channels, and its k the taps and a group's
/// inputs. Products beyond its edges are left out. With two `Stages`, a block loads its next tile
/// while it works on this one.
template <class Config, int FilterWidth, bool FilterAlongOutputs, int Stages, class Index,
          class Source, class Filter, class Out, class... Epilogue>
KILN_DEVICE void contract_grouped(const GroupedGrid<Index>& grid,
                                  const Tiling<Index, Config::rows>& tiling, const Source& images,
                                  const Filter& filter, const Out& out,
                                  const Epilogue&... epilogue) {
  using T = typename Source::Element;
  using Image = typename Config::template ImageFootprint<T>;
  using Sums = ResponseTile<Config, Out::channels_last>;
  using WarpTile = GroupedWarpTile<Config, T>;
  const SlabFilter<Config, T, FilterWidth, FilterAlongOutputs> slab_filter{dynamic_shared<T>()};
  const auto stage = [&](u32 step) {
    constexpr int size = greatest<int>(Image::size, Sums::size * sizeof(f32) / sizeof(T));
    return slab_filter.data + (slab_filter.size + step % Stages * size);
  };
  const int named = Image::offset_of(tiling.template in_footprint<typename Config::Across>(
                        Config::named_column())) +
                    Config::first_input();

  each_block(grid.slabs.size * grid.phases.size * grid.walkers, [&](Index block) KILN_INLINE {
    const Index of_phases = grid.slabs.divide(block);
    const Index slab = block - of_phases * grid.slabs.size;
    Index tile = grid.phases.divide(of_phases);
    const Index phase = of_phases - tile * grid.phases.size;
    const Index first_output = slab * Config::slab_outputs;
    const auto origin = filter.batch.locate(phase, filter.origin);
    const auto load_footprint = [&](T* to, Index of_tile) KILN_INLINE {
      Image::template load<Config::threads>(
          to, images, slab * Config::slab_inputs, [&](int column) KILN_INLINE {
            return tiling.template pixel<typename Config::Down, typename Config::Across>(of_tile,
                                                                                         column);
          });
    };
    // The zeros in B turn another group's infinity into a NaN, so each NaN is worked out again.
    const auto redo_nan = [&](f32& sum, int row, int column, Index output) KILN_INLINE {
      Pixel<Index> window = tiling.window(tile, column);
      window.row += row;
      if (sum == sum || !window.exists || output >= out.channels) return;
      sum = response_alone<Config>(images, filter, filter.mn.locate(output, origin), window,
                                   output / Config::outputs * Config::inputs);
    };

    load_footprint(stage(0), tile);
    slab_filter.load(filter, origin, first_output, out.channels);
    KILN_KEEP_ROLLED
    for (u32 step = 0;; ++step, tile += grid.walkers) {
      const bool is_last = grid.walkers == tiling.tiles || tile + grid.walkers >= tiling.tiles;
      native::async_copy_commit_group();
      native::async_copy_wait_group<0>();
      __syncthreads();
      if (Stages > 1 && !is_last) load_footprint(stage(step + 1), tile + grid.walkers);
      WarpTile warp_tile;
      warp_tile.multiply(stage(step) + named, slab_filter);
      __syncthreads();
      const Sums responses{reinterpret_cast<f32*>(stage(step))};
      warp_tile.put(responses);
      if ((Config::bundle > 1 || grid.phases.size > 1) && warp_tile.may_have_nan()) {
        KILN_KEEP_ROLLED
        for (int i = 0; i < 2 * WarpTile::pairs; ++i) {
          WarpTile::at_pair(i / 2, [&](int row, int column, int output) KILN_INLINE {
            redo_nan(*responses.at(row, column, output + i % 2), row, column,
                     first_output + output + i % 2);
          });
        }
      }
      __syncthreads();
      responses.finish(tiling, tile, out, out.phase.offset(phase), first_output, epilogue...);
      if (is_last) return;
      if constexpr (Stages == 1) {
        __syncthreads();
        load_footprint(stage(0), tile + grid.walkers);
      }
    }
  });
}

}  // namespace kiln
