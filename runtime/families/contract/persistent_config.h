// The configurations of the persistent kernel. See kernel_templates/kiln/contract/persistent.h.
//
// A configuration fixes the order of accumulation, so it must not depend on an address or on the
// mode.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/families/contract/persistent_shape.h"

namespace kiln::contraction {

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
  /// Whether all work tiles have the same B, and the stages have room for it. It is loaded once.
  bool keeps_b(const PersistentShape& shape) const;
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
