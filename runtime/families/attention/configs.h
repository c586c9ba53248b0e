// The configurations that attention can run in, and the choice among them.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/families/atom.h"
#include "runtime/families/attention/shape.h"

namespace kiln::attention {

/// With wgmma, see PersistentAttentionConfig in kernel_templates/kiln/attention/persistent.h. With
/// any other atom, see TiledAttentionConfig in tiled.h.
struct Config : Division {
  Atom atom = Atom::fma;
  /// Of a key tile.
  std::int64_t keys = 0;
  /// The warp tiles along the rows, and along the keys. For wgmma, they are the consumers.
  std::int64_t warps_m = 1;
  std::int64_t slices = 1;
  std::int64_t stages = 1;
  std::int64_t query_stages = 1;
  bool holds_q = false;
  /// How many blocks a multiprocessor must have the registers for, if that matters.
  std::int64_t resident_blocks = 0;

  /// As an option of "attention.tile".
  std::string name() const;
  bool is_persistent() const { return atom == Atom::wgmma; }
  /// Whether it streams k and v with cp.async, and has little else to do.
  bool streams() const;
  std::int64_t threads() const;
  /// The columns that a product takes, of rows of this size.
  std::int64_t columns(std::int64_t size) const;
  std::int64_t shared_bytes(const Shape& shape) const;
};

Config choose_config(const Shape& shape, const Planning& planning);

}  // namespace kiln::attention
