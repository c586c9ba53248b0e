#pragma once

#include <array>
#include <cstdint>

namespace kiln {

/// Of one kernel.
constexpr std::size_t most_tensor_maps = 4;

/// A tensor of 16-bit elements, for TMA. Axes are innermost first.
struct TensorMap {
  static constexpr std::size_t most_rank = 4;

  void* address = nullptr;
  std::uint32_t rank = 0;
  std::array<std::uint64_t, most_rank> extents{};
  /// Of all but the first axis.
  std::array<std::uint64_t, most_rank - 1> stride_bytes{};
  /// What one TMA load takes. Its lines have 128 bytes, and are swizzled.
  std::array<std::uint32_t, most_rank> box{};
};

}  // namespace kiln
