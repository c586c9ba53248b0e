// Copies an operand whose innermost axes make no aligned packs, such as an image of three channels
// under a row of taps, to lines that do. It is im2col along those axes alone.
#pragma once

#include <kiln/arguments.h>
#include <kiln/contract/operand.h>
#include <kiln/grid.h>

namespace kiln {

/// The operand's mn counts the lines, and its k their `length` elements. Zeros fill a line up to
/// `packs` of `Width`. A thread writes one pack.
template <int Width, class Index, class Operand, class T>
KILN_DEVICE void unfold(Index count, const Extent<Index>& packs, Index length, const Operand& from,
                        T* to) {
  each_thread(count, [&](Index pack) KILN_INLINE {
    const Index line = packs.divide(pack);
    const Index first = (pack - line * packs.size) * Width;
    const auto start = from.mn.locate(line, from.origin);
    store_aligned(to + pack * Width, make_pack<Width>([&](int i) {
                    const auto at = from.k.locate(first + i, start);
                    return (first + i < length) & from.has(at) ? from.data[at.values[0]] : T{};
                  }));
  });
}

}  // namespace kiln
