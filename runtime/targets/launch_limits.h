// Holds a launch that a user has sized to what a target can run.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/core/geometry.h"
#include "runtime/targets/target.h"

namespace kiln {

/// A Geometry that has not been checked.
struct LaunchSizes {
  std::array<std::int64_t, 3> grid{1, 1, 1};
  std::array<std::int64_t, 3> block{1, 1, 1};
  std::int64_t shared_bytes = 0;
  std::array<std::int64_t, 3> cluster{1, 1, 1};
};

constexpr std::int64_t most_block_threads = 1024;

/// Refuses what the target cannot launch. An empty grid passes. The GPUs' limits hold on the host
/// too, so that what runs there will run on them.
Geometry checked_geometry(const LaunchSizes& sizes, const Target& target);

}  // namespace kiln
