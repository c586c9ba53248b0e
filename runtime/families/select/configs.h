// How a round of selection is divided among threads and blocks.
#pragma once

#include "runtime/families/sort/emit.h"
#include "runtime/ir/opaque.h"

namespace kiln {

/// Takes `k` keys from each segment of each row.
struct SelectRound {
  Selection selection;
  std::int64_t rows = 0;
  std::int64_t length = 0;
  std::int64_t k = 0;
  /// In the first round there are no positions, since each key is still at its own.
  SortBuffers from{};
  SortBuffers to{};
  bool narrow_indices = true;

  DType key() const { return from.keys.value().dtype; }
};

/// See kernel_templates/kiln/select.h.
struct SelectConfig {
  std::int64_t threads = 0;
  /// The keys that a thread loads at a time.
  std::int64_t count = 0;
  /// Of one row.
  std::int64_t segments = 1;
  /// For a sorted selection: the entries that are sorted, those above which the pool is cut, and
  /// the pool's size.
  std::int64_t room = 0;
  std::int64_t limit = 0;
  std::int64_t shared_bytes = 0;
};

SelectConfig choose_select_config(const SelectRound& round, const Target& target);

}  // namespace kiln
