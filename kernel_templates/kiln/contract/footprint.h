// The part of an image under a tile of a convolution's windows, held once in shared memory for all
// the taps. grouped.h and grouped_gradient.h multiply from it.
//
// A tile is a few rows of windows by a multiple of 16 columns. An MMA atom takes any 16 pixels, so
// a tile's columns may be several segments side by side, from different images: a small image still
// fills it. A thread walks down the rows, and so reads each pixel once for a whole column of taps.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/operand.h>
#include <kiln/grid.h>
#include <kiln/platform/matrix.h>

namespace kiln {

/// The channels in a line of ldmatrix, and the columns in an atom.
constexpr int chunk_channels = 8;
constexpr int atom_columns = 16;

/// How a window slides along one axis of an image.
template <int Taps, int Stride, int Dilation>
struct Sliding {
  static constexpr int taps = Taps;
  static constexpr int stride = Stride;
  static constexpr int dilation = Dilation;

  /// The pixels under so many adjacent windows.
  KILN_DEVICE static constexpr int span(int windows) {
    return (windows - 1) * Stride + (Taps - 1) * Dilation + 1;
  }
  /// Which of `windows` has this tap on this pixel, or else -1.
  KILN_DEVICE static constexpr int window_at(int pixel, int tap, int windows) {
    const int start = pixel - tap * Dilation;
    return start >= 0 && start % Stride == 0 && start / Stride < windows ? start / Stride : -1;
  }
};

template <class Index>
struct Pixel {
  bool exists;
  Index image, row, column;
};

/// How the windows of all the images are cut into segments of `Rows` rows, and those into tiles.
template <class Index, int Rows>
struct Tiling {
  /// The windows of one image, and its segments each way.
  Index rows, columns;
  Extent<Index> down, across;
  Index segments, tiles;
  i32 segments_in_tile;
  /// A segment's windows across, and the pixels under them, rounded up to whole strides.
  Extent<i32> width, span;

  /// The window at the top of one of a tile's columns.
  KILN_DEVICE Pixel<Index> window(Index tile, i32 column) const {
    Pixel<Index> at = find(tile, column, width, 1, 1);
    at.exists &= at.column < columns;
    return at;
  }

  /// The same for a column of its footprint, counted from the first window's first tap.
  template <class Down, class Across>
  KILN_DEVICE Pixel<Index> pixel(Index tile, i32 column) const {
    return find(tile, column, span, Down::stride, Across::stride);
  }

  /// The footprint's column under the first tap of one of the tile's.
  template <class Across>
  KILN_DEVICE i32 in_footprint(i32 column) const {
    const i32 segment = width.divide(column);
    const i32 found = segment * span.size + (column - segment * width.size) * Across::stride;
    return segment < segments_in_tile ? found : 0;
  }

 private:
  KILN_DEVICE Pixel<Index> find(Index tile, i32 column, const Extent<i32>& of_segment,
                                int row_stride, int column_stride) const {
    const i32 own = of_segment.divide(column);
    const Index segment = tile * segments_in_tile + own;
    const Index strip = across.divide(segment);
    const Index image = down.divide(strip);
    return {own < segments_in_tile && segment < segments, image,
            (strip - image * down.size) * (Rows * row_stride),
            (segment - strip * across.size) * (width.size * column_stride) +
                (column - own * of_segment.size)};
  }
};

/// Images in global memory, with zeros beyond their edges. Their channels come in aligned packs of
/// `Width`. Unless they are `ChannelsLast`, adjacent threads take adjacent columns.
template <class T, class Index, int Width, bool ChannelsLast>
struct Images {
  using Element = T;
  static constexpr int width = Width;
  static constexpr bool channels_last = ChannelsLast;

  const T* data;
  Index image_stride, row_stride, column_stride, channel_stride;
  Index rows, columns, channels;
  /// Of the first window's first tap.
  Index first_row, first_column;

  KILN_DEVICE bool has_row(Index row) const { return is_within(first_row + row, rows); }
  KILN_DEVICE bool has_column(Index column) const {
    return is_within(first_column + column, columns);
  }
  KILN_DEVICE Index offset(const Pixel<Index>& at, Index channel) const {
    return at.image * image_stride + (first_row + at.row) * row_stride +
           (first_column + at.column) * column_stride + channel * channel_stride;
  }

 private:
  KILN_DEVICE static bool is_within(Index at, Index extent) {
    return static_cast<Unsigned<sizeof(Index)>>(at) < static_cast<Unsigned<sizeof(Index)>>(extent);
  }
};

/// The smallest odd number of chunks that has room for so many elements. Eight lines that far apart
/// are in different banks.
KILN_DEVICE constexpr int conflict_free_pitch(int elements) {
  return ((elements + chunk_channels - 1) / chunk_channels | 1) * chunk_channels;
}

/// Pixels in shared memory, each with its channels adjacent. Columns that are a `Stride` apart lie
/// side by side, since ldmatrix reads those together.
template <class T, int Rows, int Columns, int Channels, int Stride = 1>
struct Footprint {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int pitch = conflict_free_pitch(Channels);
  static constexpr int row_pitch = Columns * pitch;
  static constexpr int size = Rows * row_pitch;

  /// The offsets of a multiple of the stride and of any other column add up.
  KILN_DEVICE static int offset_of(u32 column) {
    return (column % Stride * (Columns / Stride) + column / Stride) * pitch;
  }

  /// Starts to fill it. `top_of(column)` is the Pixel in its first row. A thread takes one pack of
  /// channels down a column, or down part of one if there are threads to spare.
  template <int Threads, class Source, class Index, class Top>
  KILN_DEVICE static void load(T* footprint, const Source& source, Index first_channel,
                               const Top& top_of) {
    constexpr int width = Source::width > 1 ? Source::width : chunk_channels;
    constexpr int packs = Channels / width;
    constexpr int part_rows = (Rows - 1) / greatest(Threads / (Columns * packs), 1) + 1;
    constexpr int parts = (Rows - 1) / part_rows + 1;
    KILN_KEEP_ROLLED
    for (u32 item = threadIdx.x; item < parts * Columns * packs; item += Threads) {
      const int first_row = parts > 1 ? item / (Columns * packs) * part_rows : 0;
      const int column = Source::channels_last ? item / packs % Columns : item % Columns;
      const int own = (Source::channels_last ? item % packs : item / Columns % packs) * width;
      Pixel<Index> top = top_of(column);
      top.row += first_row;
      const Index channel = first_channel + own;
      const bool exists = top.exists && source.has_column(top.column) && channel < source.channels;
      copy_column<part_rows, width>(
          footprint + (first_row * row_pitch + offset_of(column) + own), source,
          source.offset(top, channel), Rows % part_rows == 0 ? part_rows : Rows - first_row,
          source.channels - channel,
          [&](int row) KILN_INLINE { return exists && source.has_row(top.row + row); });
    }
  }

 private:
  template <int Count, int Width, class Source, class Index, class Has>
  KILN_DEVICE static void copy_column(T* to, const Source& source, Index offset, int rows_left,
                                      Index channels_left, const Has& has) {
    const auto from = [&](int row) { return source.data + (offset + row * source.row_stride); };
    if constexpr (native::has_async_copy<Source::width * sizeof(T)>) {
      KILN_UNROLL
      for (int row = 0; row < least(Count, rows_left); ++row)
        native::async_copy<Width>(to + row * row_pitch, from(row), has(row) ? Width : 0);
    } else {
      // All of a batch's loads come before any store, so that they are in flight together.
      constexpr int batch = (Count - 1) / ((Count + 4) / 5) + 1;
      rows_left = least(Count, rows_left);
      KILN_KEEP_ROLLED
      for (int first = 0; first < Count; first += batch) {
        const auto packs = make_pack<batch>([&](int i) KILN_INLINE {
          const int row = first + i;
          const bool exists = row < rows_left && has(row);
          if constexpr (Source::width > 1) {
            return exists ? load_aligned<Width>(from(row)) : Pack<T, Width>{};
          } else {
            return make_pack<Width>([&](int c) KILN_INLINE {
              return exists && c < channels_left ? from(row)[c * source.channel_stride] : T{};
            });
          }
        });
        KILN_UNROLL
        for (int i = 0; i < batch; ++i) {
          if (first + i < rows_left) store_aligned(to + (first + i) * row_pitch, packs.values[i]);
        }
      }
    }
  }
};

/// What both kernels are compiled for. A group has `Inputs` channels of the image and `Outputs` of
/// the responses. So many groups make a `Bundle` that both are whole chunks, and a block takes a
/// slab of `Bundles`. Each warp has 16 of the tile's columns and one bundle: of that, one in
/// `OutputWarps` of its outputs, and one in `StepWarps` of its steps.
template <class Down_, class Across_, int Inputs, int Outputs, int Bundle, int Bundles, int Rows,
          int FootprintColumns, int ColumnWarps, int OutputWarps, int StepWarps>
struct GroupedConfig {
  using Down = Down_;
  using Across = Across_;
  static constexpr int inputs = Inputs;
  static constexpr int outputs = Outputs;
  static constexpr int bundle = Bundle;
  static constexpr int slab_inputs = Bundles * Bundle * Inputs;
  static constexpr int slab_outputs = Bundles * Bundle * Outputs;
  static constexpr int rows = Rows;
  static constexpr int columns = ColumnWarps * atom_columns;
  static constexpr int column_warps = ColumnWarps;
  static constexpr int threads = wave_size * Bundles * OutputWarps * StepWarps * ColumnWarps;
  template <class T>
  using ImageFootprint =
      Footprint<T, Down::span(Rows), FootprintColumns, slab_inputs, Across::stride>;

  /// A row of taps is so many chunks of a bundle's inputs. An atom takes two at a step.
  static constexpr int tap_chunks = Bundle * Inputs / chunk_channels;
  static constexpr int chunks = Across::taps * tap_chunks;
  static constexpr int warp_steps = ((chunks + 1) / 2 + StepWarps - 1) / StepWarps;
  /// The chunks of outputs that a warp has.
  static constexpr int warp_chunks = Bundle * Outputs / chunk_channels / OutputWarps;

  /// Where this warp's part starts. Channels count from the slab's first.
  KILN_DEVICE static int first_input() { return warp() / OutputWarps % Bundles * Bundle * Inputs; }
  KILN_DEVICE static int first_output() {
    return warp() % (Bundles * OutputWarps) * warp_chunks * chunk_channels;
  }
  KILN_DEVICE static int first_step() {
    return warp() / (Bundles * OutputWarps) % StepWarps * warp_steps;
  }
  KILN_DEVICE static int first_column() {
    return warp() / (Bundles * OutputWarps * StepWarps) % ColumnWarps * atom_columns;
  }
  KILN_DEVICE static int lane() { return threadIdx.x % wave_size; }

  /// For ldmatrix: the tile's column that this lane names, and from its first tap in the footprint
  /// to the chunk that it names in a step. A last step that lacks a second chunk has the first
  /// twice. The quarters of an atom's A come with m varying first, and m is the chunks if
  /// `transposed`.
  KILN_DEVICE static int named_column(bool transposed = false) {
    return first_column() + lane() % 8 + (transposed ? lane() / 16 : lane() / 8 % 2) * 8;
  }
  template <class Image>
  KILN_DEVICE static int named_chunk(int step, bool transposed = false) {
    const u32 chunk = least(2 * step + (transposed ? lane() / 8 % 2 : lane() / 16), chunks - 1);
    return Image::offset_of(chunk / tap_chunks * Across::dilation) +
           chunk % tap_chunks * chunk_channels;
  }

 private:
  KILN_DEVICE static u32 warp() { return threadIdx.x / wave_size; }
};

}  // namespace kiln
