// The persistent kernel's epilogue for any views. The accumulators pass through the warp's buffer,
// as in epilogue.h.
#pragma once

#include <kiln/contract/epilogue.h>
#include <kiln/contract/subtiles.h>

namespace kiln {

/// `PackWidth` is that of the views' packs.
template <int PackWidth>
struct StagedEpilogue {
  template <int BufferBytes, class Rows, class Expression, class... Views>
  KILN_DEVICE auto prepare(const Rows& rows, void* buffer, const Expression& expression,
                           const Views&... views) const {
    (rows.prefetch(views), ...);
    return [&, buffer](int subtile, const auto& sums) KILN_INLINE {
      const auto tile = stage(buffer, Rows::overlap(subtile), sums);
      tile.template finish<wave_size, PackWidth>(rows.problem, rows.matrix, rows.top(subtile),
                                                 rows.left(subtile), expression, views...);
    };
  }

  KILN_DEVICE void drain() const {}

 private:
  template <class Accumulator, int Width>
  KILN_DEVICE static auto stage(void* buffer, u32 overlap,
                                const SubtileFragment<Accumulator, Width>& sums) {
    const EpilogueTile<Accumulator, 16, Width, 1> tile{static_cast<Accumulator*>(buffer), overlap};
    native::sync_warp();
    KILN_UNROLL
    for (int i = 0; i < sums.pair_count; ++i)
      tile.put(0, sums.m_of(i), sums.n_of(i), sums.pairs[i]);
    native::sync_warp();
    return tile;
  }
};

}  // namespace kiln
