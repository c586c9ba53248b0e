#include "runtime/families/contract/streamed_cost.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"

namespace kiln::contraction {
namespace {

/// Fitted, to within 5%, to 101 times of 4-bit layers of 1 to 64 rows on an H100 SXM. Every other
/// target borrows them, and none of fma was among those.
namespace fitted {

// The cycles for which a warp's step holds its scheduler. The MMA's overlap none of the others'.
constexpr double step = 57;
constexpr double instruction = 1.25;
constexpr double load = 10;
/// For 16 x 16 weights by 8 rows, and for starting a wgmma.
constexpr double mma = 7.6;
constexpr double wgmma = 3.8;
constexpr double wgmma_start = 5.5;
/// For each byte of the rows that the warp copies.
constexpr double row_byte = 0.11;
/// With fewer warps than this, a scheduler waits for them.
constexpr double busy_warps = 2.1;
/// The fraction that each further block on a multiprocessor adds.
constexpr double sharing = 0.04;

// Bytes in a cycle for each multiprocessor: from memory, and from L2 to one alone.
constexpr double memory_rate = 11.5;
constexpr double l2_rate = 22;

// Cycles: for a step's loads to arrive; for a block to start and end; for each sum of its epilogue;
// and for split-K, in a cluster or by a second kernel that reads the partial sums.
constexpr double latency = 1050;
constexpr double wave = 3400;
constexpr double sum = 0.37;
constexpr double cluster = 1250;
constexpr double launch = 1700;
constexpr double partial_sum = 0.3;

/// How sharply the slower of computing and loading hides the other, as the power of a norm.
constexpr double overlap = 6;

}  // namespace fitted

/// Estimates for a map that stores the weights: the cycles of its launch and of starting one more
/// kernel from cold memory, and the bytes that it moves in a cycle on each multiprocessor.
constexpr double storing_start = 12000;
constexpr double storing_rate = 8;

constexpr std::int64_t schedulers = 4;

double as_real(std::int64_t count) { return static_cast<double>(count); }

double cycles_of_step(const StreamedConfig& config, const StreamedShape& shape,
                      const Target& target) {
  const double weights = as_real(config.patches * config.patch.n * config.patch.k);
  const double rows = as_real(config.atom_rows());
  const double row_bytes = as_real(std::min(config.tile_m, shape.m) * 4 * config.patch.k *
                                   bytes_per_element(shape.dtype)) /
                           as_real(config.warps_n);
  const double loading = fitted::step +
                         fitted::load * as_real(config.patches * config.patch_loads) +
                         fitted::row_byte * row_bytes;
  if (config.atom == Atom::fma) {
    // Each row is loaded and widened once for all of a lane's columns.
    const double for_row = 1 + 1.25 / as_real(config.patches * config.patch.n);
    return loading + weights * (shape.instructions + rows * for_row) * 128 / target.rates.fma;
  }
  const double multiplying = config.atom == Atom::wgmma
                                 ? fitted::wgmma_start + fitted::wgmma * rows / 8
                                 : fitted::mma * rows / 8 * std::max(1.0, 1600 / target.rates.mma);
  return loading + weights * (fitted::instruction * shape.paired_instructions + multiplying / 8);
}

}  // namespace

double expected_cycles(const StreamedConfig& config, const StreamedShape& shape,
                       const Target& target) {
  const std::int64_t blocks = ceil_div(config.work_tiles, target.multiprocessors);
  const double waves = as_real(ceil_div(blocks, config.resident_blocks));
  const std::int64_t k = std::min(shape.k, config.k_tiles_per_split * config.tile_k());
  const double steps = as_real(ceil_div(k, config.step_k()));
  const double turns =
      std::max(as_real(ceil_div(blocks * config.warps(), schedulers)), waves * fitted::busy_warps);
  const double computing = turns * steps * cycles_of_step(config, shape, target) *
                           (1 + fitted::sharing * as_real(config.resident_blocks - 1));

  const double multiprocessors = as_real(target.multiprocessors);
  const double from_memory = shape.bytes * as_real(shape.batch * shape.n) * as_real(shape.k) /
                             multiprocessors / fitted::memory_rate;
  const double from_l2 =
      as_real(blocks) * as_real(k) / fitted::l2_rate *
      (shape.bytes * as_real(config.tile_n()) +
       as_real(std::min(config.tile_m, shape.m) * bytes_per_element(shape.dtype)));
  const double waiting = waves * steps / as_real(config.ahead) * fitted::latency;
  double norm = 0;
  for (const double cycles : {computing, from_memory, from_l2, waiting})
    norm += std::pow(cycles, fitted::overlap);

  const double sums = as_real(blocks * config.tile_m * config.tile_n());
  const double splitting = config.split_k == 1   ? 0
                           : config.is_clustered ? fitted::cluster
                                                 : fitted::launch + fitted::partial_sum * sums;
  return std::pow(norm, 1 / fitted::overlap) + waves * fitted::wave +
         fitted::sum * sums * as_real(config.warps_k) + splitting;
}

double storing_cycles(const StreamedShape& shape, const Target& target) {
  const double weights = as_real(shape.batch * shape.n) * as_real(shape.k);
  const double bytes = shape.bytes + as_real(bytes_per_element(shape.dtype));
  return storing_start + std::max(bytes / storing_rate, shape.instructions / target.rates.fma) *
                             weights / as_real(target.multiprocessors);
}

}  // namespace kiln::contraction
