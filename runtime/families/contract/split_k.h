#pragma once

#include <kiln/tensor.h>

#include <cstdint>

namespace kiln::contraction {

/// The options of "contract.shares" that every kernel with tiles has, rising from 1. Stored tunings
/// name options, so these do not follow the target's row.
inline Dims usual_splits(std::int64_t k_tiles, std::int64_t output_tiles) {
  // About 8 for each of an H100's multiprocessors.
  constexpr std::int64_t most_work_tiles = 1024;
  Dims splits = {1};
  for (const std::int64_t count : {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 512}) {
    if (count <= k_tiles && count * output_tiles <= most_work_tiles) splits.push_back(count);
  }
  return splits;
}

}  // namespace kiln::contraction
