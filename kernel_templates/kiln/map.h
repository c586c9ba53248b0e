// The map family: an elementwise expression over strided views.
#pragma once

#include <kiln/arguments.h>
#include <kiln/view.h>

namespace kiln {

/// One thread's share of an operand: `Count` packs of an input, or the next pack of an output.
template <class View, int Width, int Count, bool = View::is_output>
struct Fragment {
  View view;
  Pack<typename View::Element, Width> packs[Count];

  template <class Index>
  KILN_DEVICE void load(int pack, Index flat) {
    packs[pack] = view.template load<Width>(flat);
  }
  KILN_DEVICE auto element(int pack, int i) const { return packs[pack][i]; }
  template <class Index>
  KILN_DEVICE void store(Index) const {}
};

template <class View, int Width, int Count>
struct Fragment<View, Width, Count, true> {
  using T = typename View::Element;
  View view;
  T values[Width];

  template <class Index>
  KILN_DEVICE void load(int, Index) {}
  KILN_DEVICE T& element(int, int i) { return values[i]; }
  template <class Index>
  KILN_DEVICE void store(Index flat) const {
    view.store(flat, Pack<T, Width>::from([&](int i) { return values[i]; }));
  }
};

/// Evaluates the packs at `first`, `first + Step` and so on, up to `Count` of them before `end`.
/// All loads come first: they are in flight together, and an output may be one of the inputs.
template <int Width, int Count, int Step, class Index, class Expression, class... Fragments>
KILN_DEVICE void map_packs(Index first, Index end, Expression expression, Fragments... fragments) {
  if (first >= end) return;
  KILN_UNROLL
  for (int pack = 0; pack < Count; ++pack) {
    // Past the end, loading the first pack again is cheaper than a branch between the loads.
    const Index flat = first + pack * Step;
    (fragments.load(pack, flat < end ? flat : first), ...);
  }
  KILN_UNROLL
  for (int pack = 0; pack < Count; ++pack) {
    KILN_UNROLL
    for (int i = 0; i < Width; ++i) expression(fragments.element(pack, i)...);
    const Index flat = first + pack * Step;
    if (flat < end) (fragments.store(flat), ...);
  }
}

/// Calls `expression(input elements..., output elements...)` at each of `size` indices. A thread
/// takes `Count` packs of `Width` elements, a block's width apart.
template <int Threads, int Width, int Count, class Index, class Expression, class... Views>
KILN_DEVICE void map(Index size, Expression expression, Views... views) {
  constexpr int step = Threads * Width;
  const Index packed = size & -Index{Width};
  const Index thread = threadIdx.x;

  Index first = static_cast<Index>(blockIdx.x) * (step * Count) + thread * Width;
  do {
    map_packs<Width, Count, step>(first, packed, expression,
                                  Fragment<Views, Width, Count>{views, {}}...);
    // Only a problem with 64-bit indices can have more blocks than a grid holds.
    if constexpr (sizeof(Index) == 4) break;
    first += static_cast<Index>(gridDim.x) * (step * Count);
  } while (first < packed);

  if constexpr (Width > 1) {
    if (blockIdx.x == 0) {
      map_packs<1, 1, 0>(packed + thread, size, expression, Fragment<Views, 1, 1>{views, {}}...);
    }
  }
}

}  // namespace kiln
