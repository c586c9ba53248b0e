#pragma once

#include <array>
#include <cstdint>

namespace kiln {

/// The shape of a launch.
struct Geometry {
  std::array<std::uint32_t, 3> grid{1, 1, 1};
  std::array<std::uint32_t, 3> block{1, 1, 1};
  std::uint32_t shared_bytes = 0;
  /// Whether all the blocks run at once, so that they can wait for each other.
  bool cooperative = false;
  /// In blocks.
  std::array<std::uint32_t, 3> cluster{1, 1, 1};
};

constexpr std::uint64_t volume(const std::array<std::uint32_t, 3>& size) {
  return std::uint64_t{size[0]} * size[1] * size[2];
}

/// Where one of a kernel's arguments goes, in the buffer that a launch passes.
struct Parameter {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

}  // namespace kiln
