// The configurations of the persistent kernel. See kernel_templates/kiln/contract/persistent.h.
//
// A configuration fixes the order of accumulation, so it must not depend on an address or on the
// mode.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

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
    /// Whether each of its lines starts a cache line.
    bool has_aligned_lines = true;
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

/// In blocks. At most one is above 1.
struct Cluster {
  std::int64_t m = 1, n = 1, k = 1;

  std::int64_t size() const { return m * n * k; }
  /// As an option of "contract.cluster".
  std::string name() const;
};

struct PersistentConfig {
  /// The block tile, in elements.
  std::int64_t tile_m, tile_n;
  std::int64_t consumers;
  bool ping_pong = false;
  Cluster cluster{};
  std::int64_t stages = 0;
  /// Of each consumer warp's epilogue.
  std::int64_t buffer_bytes = 0;
  /// Among clusters, whose partial sums pass through memory.
  std::int64_t split_k = 1;
  std::int64_t k_tiles_per_split = 0;
  /// Each is a cluster's.
  std::int64_t work_tiles = 0;
  /// The time that the model expects, with split-K's reduction.
  double cycles = 0;

  /// As an option of "contract.tile".
  std::string name() const;
  std::int64_t tile_mn(std::size_t operand) const { return operand == 0 ? tile_m : tile_n; }
  /// The same in shared memory, where an MN-major tile has whole panels.
  std::int64_t stored_mn(std::size_t operand, const PersistentShape& shape) const;
  /// The same for all the products.
  std::int64_t lines(std::size_t operand, const PersistentShape& shape) const;
  /// Of one consumer.
  std::int64_t rows() const;
  /// Whether it has registers for only half a row of a k tile's float8 sums.
  bool promotes_halves(const PersistentShape& shape) const;
  /// The most columns of 16 rows that fill a warp's buffer, with elements of this size.
  std::int64_t subtile_width(std::int64_t element_bytes) const;
  std::int64_t threads() const;
  std::int64_t stage_bytes(const PersistentShape& shape) const;
  std::int64_t shared_bytes(const PersistentShape& shape) const;
};

/// Each tile that suits the problem, with its best cluster and split, and the cheapest first.
std::vector<PersistentConfig> persistent_configs(const PersistentShape& shape,
                                                 const Target& target);

/// One of those, with the stages, split and cluster that a tuning gives it.
PersistentConfig tuned(PersistentConfig config, const PersistentShape& shape,
                       const Planning& planning);

}  // namespace kiln::contraction
