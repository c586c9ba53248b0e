// A space cut into lines, for inputs that are padded or resized.
//
// The lines are as long as they can be while only their outermost axis is padded or resized: an
// image's rows, with or without their channels. Any other such axis is then settled once for a
// line.
#pragma once

#include <kiln/layout.h>

namespace kiln {

/// An offset or a coordinate, from the number of a line and a column in it.
template <class Index, class Lines, class Columns>
struct LineLayout {
  Index first;
  Lines lines;
  Columns columns;

  KILN_DEVICE Index operator()(Index line, Index column) const {
    return first + lines.offset(line) + columns.offset(column);
  }
};

/// The nearest index in an axis.
template <class Index>
KILN_DEVICE Index clamp_index(Index index, Index extent) {
  return least(index > 0 ? index : 0, extent - 1);
}

}  // namespace kiln
