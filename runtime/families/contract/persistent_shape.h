// A problem as the persistent kernel's configurations and their costs see it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "runtime/families/contract/operand_layout.h"
#include "runtime/families/contract/phases.h"

namespace kiln::contraction {

/// All that the configurations and their costs depend on, besides the target.
struct PersistentShape {
  /// As it is loaded, after any copy, if its address is aligned.
  struct Operand {
    bool mn_major = false;
    bool has_map = false;
    bool is_im2col = false;
    /// See TmaLayout.
    std::int64_t mn_run = 0;
    /// Of the distinct elements that are read.
    std::int64_t bytes = 0;
    /// Of its lines' starts, in bytes and up to a cache line.
    std::int64_t line_alignment = cache_line_bytes;
  };

  DType dtype;
  std::int64_t batch, m, n, k;
  std::array<Operand, 2> operands{};
  /// 2 with a twin of B.
  std::int64_t products = 1;
  /// What the epilogue reads and writes for each result, and its instructions.
  double result_bytes = 2;
  double result_instructions = 0;
  bool stores_by_tma = true;
  bool loads_per_element = false;
  /// See PhasedGemm. Empty unless the batch is of phases.
  std::vector<std::uint32_t> phase_taps{};
  std::int64_t k_tiles_per_tap = 0;

  std::int64_t tile_k() const;
  /// The fraction of k that a work tile takes, on average, in the busiest block.
  double fraction_of_k(double waves) const;
  /// Whether TMA loads the operand's tiles of this size.
  bool loads_by_tma(std::size_t operand, std::int64_t tile_mn) const;
};

/// Nothing unless wgmma takes the dtype, and both operands come in 16-byte packs, after any copy
/// that pays.
std::optional<PersistentShape> persistent_shape(const Gemm& gemm, const Target& target);

/// The same, where each tap is whole k tiles.
std::optional<PersistentShape> persistent_shape(const PhasedGemm& phased, const Target& target);

}  // namespace kiln::contraction
