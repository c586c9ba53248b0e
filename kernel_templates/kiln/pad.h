// A padded input, with the interface of view.h.
//
// The kernel's packs are those of its output, and so are aligned however odd the rows are. A pack
// may then run on into the next line. A thread locates both lines, and picks one for each element,
// so that only the innermost padded axis costs arithmetic for each element, and nothing branches.
#pragma once

#include <kiln/lines.h>
#include <kiln/pack.h>

namespace kiln {

enum class Border { constant, reflect, edge };

/// Where an element comes from, and whether it is not padding.
template <class Index>
struct Origin {
  Index offset;
  bool inside;
};

/// The axes that are not padded.
template <class Layout>
struct UnpaddedAxes {
  Layout layout;

  template <Border How, class Index>
  KILN_DEVICE Origin<Index> locate(Index line, Index column) const {
    return {layout(line, column), true};
  }
};

/// One more that is. Its coordinates are the input's, so they are negative in the first padding.
template <class Index, class Coordinates, class Others>
struct PaddedAxis {
  Coordinates coordinates;
  Index extent;
  Index stride;
  Others others;

  template <Border How>
  KILN_DEVICE Origin<Index> locate(Index line, Index column) const {
    using Bits = Unsigned<sizeof(Index)>;
    const Origin<Index> rest = others.template locate<How>(line, column);
    const Index at = coordinates(line, column);
    Index folded = at;
    if constexpr (How == Border::edge) folded = clamp_index(at, extent);
    if constexpr (How == Border::reflect) folded = least(at < 0 ? -at : at, 2 * (extent - 1) - at);
    const bool inside = static_cast<Bits>(at) < static_cast<Bits>(extent);
    return {rest.offset + folded * stride, rest.inside && inside};
  }
};

/// How a pack of a padded input is loaded.
enum class PaddedPacks {
  aligned,     ///< It has one coordinate on each padded axis, and is adjacent and aligned.
  unaligned,   ///< The same, but for the alignment.
  long_lines,  ///< Most have no padding and are adjacent, so it pays to branch.
  elements,    ///< An element at a time.
};

template <class T, Border How, PaddedPacks Packs, class Index, class Axes>
struct Padded {
  const T* data;
  /// No shorter than a pack.
  Extent<Index> length;
  T fill;
  Axes axes;

  KILN_DEVICE T operator[](Index flat) const { return open<1>(flat).values[0]; }

  template <int Width>
  KILN_DEVICE Pack<T, Width> open(Index flat) const {
    const Index line = length.divide(flat);
    const Index column = flat - line * length.size;
    const Origin<Index> first = locate(line, column);
    if constexpr (Width == 1 || Packs == PaddedPacks::aligned || Packs == PaddedPacks::unaligned) {
      if (How == Border::constant && !first.inside)
        return make_pack<Width>([&](int) { return fill; });
      return load < Width, Width == 1 || Packs == PaddedPacks::aligned > (data + first.offset);
    } else {
      if (Packs == PaddedPacks::long_lines && column + Width <= length.size && first.inside &&
          locate(line, column + (Width - 1)).inside)
        return load_unaligned<Width>(data + first.offset);
      return make_pack<Width>([&](int i) KILN_INLINE {
        const bool wraps = i > 0 && column >= length.size - i;
        const Index own = (wraps ? column - length.size : column) + i;
        const Origin<Index> here = locate(line, own);
        const Origin<Index> next = locate(line + 1, own);
        if (How == Border::constant && !(wraps ? next.inside : here.inside)) return fill;
        return data[wraps ? next.offset : here.offset];
      });
    }
  }

 private:
  KILN_DEVICE Origin<Index> locate(Index line, Index column) const {
    return axes.template locate<How>(line, column);
  }
};

}  // namespace kiln
