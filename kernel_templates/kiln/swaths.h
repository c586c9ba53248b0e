// The map family's kernel for an expression that has a resized input.
//
// The space is planes of lines, and a swath is some lines of one plane. A thread owns a few packs
// of columns, and walks down a swath. So it finds its columns' taps and weights once, and
// interpolates each line of the input once, however many outputs use it. It keeps the latest of
// those lines in registers, and blends them into each output line that they complete.
#pragma once

#include <kiln/arguments.h>
#include <kiln/grid.h>
#include <kiln/resample.h>
#include <kiln/view.h>

namespace kiln {

/// A thread has `Count` packs of `Width` columns. With `BranchesAtEdges`, a batch of lines that is
/// inside the input has code of its own, in which one address serves a tap in all of them.
template <int Threads, int Width, int Count, bool BranchesAtEdges>
struct SwathsConfig {
  static constexpr int threads = Threads;
  static constexpr int width = Width;
  static constexpr int count = Count;
  static constexpr bool branches_at_edges = BranchesAtEdges;
  /// The lines of the input that are in flight together.
  static constexpr int batch = 4;
};

template <class Index>
struct SwathSpace {
  Index all_swaths;
  /// The threads across a swath, and the swaths down a plane.
  Extent<Index> lanes;
  Extent<Index> swaths;
  /// The lines of a swath and of a plane, and the columns of a line.
  Index swath_lines;
  Index lines;
  Index columns;

  /// The flat index of a swath's first element.
  KILN_DEVICE Index start_of(Index swath) const {
    const Index plane = swaths.divide(swath);
    return (plane * lines + (swath - plane * swaths.size) * swath_lines) * columns;
  }
};

/// The resized input: the axis that runs down the swaths, around the `across` that make one line.
template <class T, class Index, class Rule, class Across>
struct SwathInput {
  const T* data;
  Rule rule;
  /// The coordinate of a plane's first line.
  Index first;
  Index stride;
  Across across;
};

/// Stands for the resized input among the views.
struct FromSwath {};

template <int Width, class View, class Index, class T>
KILN_DEVICE auto open_in_swath(const View& view, Index flat, const Pack<T, Width>& resized) {
  if constexpr (is_same<View, FromSwath>) {
    return resized;
  } else {
    return view.template open<Width>(flat);
  }
}

/// One output line's pack, from the input lines that its stencil covers.
template <int Taps, class Real, class Index, class T, int Width>
KILN_DEVICE auto blend_lines(const Stencil<Taps, Real, Index>& stencil,
                             const Pack<T, Width>* lines) {
  if constexpr (Taps == 1) {
    return lines[0];
  } else {
    Pack<Real, Width> sums{};
    KILN_UNROLL
    for (int tap = 0; tap < Taps; ++tap) add_weighted(sums, stencil.weights[tap], lines[tap]);
    return sums;
  }
}

template <class Config, class T, class Index, class Rule, class Across, class Expression,
          class... Views>
KILN_DEVICE void walk_swath(const SwathSpace<Index>& space, Index swath, Index lane,
                            const SwathInput<T, Index, Rule, Across>& input,
                            const Expression& expression, const Views&... views) {
  constexpr int width = Config::width;
  constexpr int count = Config::count;
  constexpr int batch = Config::batch;
  constexpr int kept = Rule::taps - 1;
  const Index plane = space.swaths.divide(swath);
  const Index top = plane * space.lines;
  const auto column = [&](int pack) { return (lane + pack * space.lanes.size) * width; };
  // Of the input's line `line + below`, interpolated across. A pack past the last column repeats
  // it.
  const auto read = [&](int pack, Index line, int below) KILN_INLINE {
    return input.across.template read<width>(input.data + below * input.stride, top,
                                             least(column(pack), space.columns - width),
                                             line * input.stride);
  };

  Index y = (swath - plane * space.swaths.size) * space.swath_lines;
  const Index end = least(y + space.swath_lines, space.lines);
  const Index last_needed = input.rule.stencil(input.first + end - 1).first + kept;
  auto stencil = input.rule.stencil(input.first + y);
  decltype(read(0, 0, 0)) lines[count][kept + batch] = {};
  KILN_KEEP_ROLLED
  for (Index next = stencil.first;; next += batch) {
    KILN_UNROLL
    for (int i = 0; i < kept * count; ++i)
      lines[i % count][i / count] = lines[i % count][i / count + batch];
    if (Config::branches_at_edges && next >= 0 && next + batch <= input.rule.inputs) {
      KILN_UNROLL
      for (int i = 0; i < batch * count; ++i)
        lines[i % count][kept + i / count] = read(i % count, next, i / count);
    } else {
      KILN_UNROLL
      for (int i = 0; i < batch * count; ++i)
        lines[i % count][kept + i / count] =
            read(i % count, input.rule.fold(least(next + i / count, last_needed)), 0);
    }

    KILN_UNROLL
    for (int i = 0; i < batch; ++i) {
      KILN_KEEP_ROLLED
      while (y < end && stencil.first + kept == next + i) {
        KILN_UNROLL
        for (int pack = 0; pack < count; ++pack) {
          if (pack > 0 && column(pack) >= space.columns) continue;
          [&](auto&&... packs) KILN_INLINE {
            KILN_UNROLL
            for (int j = 0; j < width; ++j) expression(packs.values[j]...);
            (close(packs), ...);
          }(open_in_swath(views, (top + y) * space.columns + column(pack),
                          blend_lines(stencil, &lines[pack][i]))...);
        }
        stencil = input.rule.stencil(input.first + ++y);
      }
    }
    if (y == end) return;
  }
}

/// The rest are a SwathInput, and then an expression and its views, as for map().
template <class Config, class Index, class... Rest>
KILN_DEVICE void swaths(const SwathSpace<Index>& space, const Rest&... rest) {
  const Index threads = space.all_swaths * space.lanes.size;
  each_block((threads + (Config::threads - 1)) / Config::threads, [&](Index block) KILN_INLINE {
    const Index thread = block * Config::threads + static_cast<i32>(threadIdx.x);
    const Index swath = space.lanes.divide(thread);
    if (thread < threads)
      walk_swath<Config>(space, swath, thread - swath * space.lanes.size, rest...);
  });
}

/// A stretch of a row-major output, while it is in shared memory.
template <class Index>
struct Stretch {
  Index first;
  KILN_DEVICE Index offset(Index flat) const { return flat - first; }
};

/// The same for one row-major output whose lines are not aligned, so that a wave would store scraps
/// of sectors. A block takes whole swaths, which make one stretch of the output. It collects that
/// in shared memory, and stores it in aligned packs.
template <class Config, class Index, class T, class... Rest>
KILN_DEVICE void staged_swaths(const SwathSpace<Index>& space, Index block_swaths, T* output,
                               const Rest&... rest) {
  constexpr int wide = 16 / sizeof(T);
  T* staged = dynamic_shared<T>();
  const Index thread = static_cast<i32>(threadIdx.x);
  each_block((space.all_swaths + block_swaths - 1) / block_swaths, [&](Index block) KILN_INLINE {
    const Index first = block * block_swaths;
    const Index count = least(block_swaths, space.all_swaths - first);
    const Index begin = space.start_of(first);
    const Index end = space.start_of(first + count);
    const Stretch<Index> stretch{begin & -Index{wide}};
    if (const Index own = space.lanes.divide(thread); own < count) {
      walk_swath<Config>(space, first + own, thread - own * space.lanes.size, rest...,
                         Output<T, Stretch<Index>>{staged, stretch});
    }
    __syncthreads();
    for (Index at = stretch.first + thread * wide; at < end; at += Config::threads * wide) {
      const T* from = staged + stretch.offset(at);
      if (at >= begin && at + wide <= end) {
        store_aligned<wide>(output + at, load_aligned<wide>(from));
        continue;
      }
      KILN_UNROLL
      for (int i = 0; i < wide; ++i) {
        if (at + i >= begin && at + i < end) output[at + i] = from[i];
      }
    }
  });
}

}  // namespace kiln
