#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace kiln {

/// Of one kernel: five for each of three products that share a launch.
constexpr std::size_t most_tensor_maps = 15;
/// As a kernel's parameter.
constexpr std::size_t tensor_map_bytes = 128;
/// What a map's address and strides are multiples of.
constexpr std::int64_t tma_unit_bytes = 16;

/// A tensor, for TMA. Axes are innermost first.
struct TensorMap {
  static constexpr std::size_t most_rank = 5;

  /// The axes are channels, spatial ones and images. A box is some channels of successive windows'
  /// pixels under one tap.
  struct Im2col {
    /// For each spatial axis: where the first window starts, counted from its first pixel, and
    /// where the last does, counted from its last.
    std::array<int, most_rank - 2> lower{}, upper{};
  };

  void* address = nullptr;
  std::uint32_t element_bytes = 2;
  bool rounds_to_tf32 = false;
  std::uint32_t rank = 0;
  std::array<std::uint64_t, most_rank> extents{};
  /// Of all but the first axis.
  std::array<std::uint64_t, most_rank - 1> stride_bytes{};
  /// What one copy takes; in im2col mode, its channels and pixels. Its lines have 32, 64 or 128
  /// bytes, and are swizzled.
  std::array<std::uint32_t, most_rank> box{};
  /// From one element of a box to the next.
  std::array<std::uint32_t, most_rank> steps = {1, 1, 1, 1, 1};
  std::optional<Im2col> im2col{};
};

}  // namespace kiln
