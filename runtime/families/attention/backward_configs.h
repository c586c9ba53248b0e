// The configurations that a pass of attention's gradient can run in, and the choice among them.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/families/atom.h"
#include "runtime/families/attention/shape.h"

namespace kiln::attention {

/// With wgmma, see PersistentBackwardConfig in kernel_templates/kiln/attention/. With any other
/// atom, see TiledBackwardConfig there. A resident tile has `rows` lines.
struct BackwardConfig : Division {
  Atom atom = Atom::fma;
  /// The lines of a streamed tile.
  std::int64_t streamed = 0;
  /// The warp tiles along the resident lines, and along the columns of the sums.
  std::int64_t warps_m = 1;
  std::int64_t parts = 1;
  std::int64_t stages = 1;
  std::int64_t resident_stages = 1;

  /// As an option of a tunable parameter.
  std::string name() const;
  bool is_persistent() const { return atom == Atom::wgmma; }
  std::int64_t threads() const;
  /// Of rows of this size: the columns that a product sums over, and those of one part's sums.
  std::int64_t columns(std::int64_t size) const;
  std::int64_t part_columns(std::int64_t size) const;
  std::int64_t shared_bytes(const AttentionBackward& call, const Shape& shape) const;
};

BackwardConfig choose_config(const AttentionBackward& call, const Shape& shape,
                             const Planning& planning);

}  // namespace kiln::attention
