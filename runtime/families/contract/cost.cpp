#include "runtime/families/contract/cost.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/operand_layout.h"

namespace kiln::contraction {
namespace {

using enum Atom;

// The cost model's terms, besides the target's rates. They are rough fits to an H100 SXM, which
// every other target borrows.

/// The cost of a multiprocessor's load instructions: in packs, and an element at a time.
constexpr double issued_bytes_per_cycle = 160;
constexpr double issue_cycles_per_element = 0.1;
/// Of each work tile.
constexpr double setup_cycles = 200;
constexpr double epilogue_elements_per_cycle = 8;
/// Of split-K's reduction, on the whole card.
constexpr double reduction_launch_cycles = 4000;
constexpr double reduction_elements_per_cycle = 250;

// The interleaved pipeline's own terms. They are fitted to float32 and float64 products of 20
// shapes on an H100 SXM, in every tile and split.

/// Below this many accumulators, those dtypes wait for shared memory, and reach only this fraction
/// of their rate.
constexpr double least_full_rate_area = 64 * 64;
constexpr double thin_tile_efficiency = 0.52;
/// With fewer threads than this, a multiprocessor's waits show, and it takes this much longer.
constexpr std::int64_t busy_threads = 256;
constexpr double few_threads_slowdown = 1.12;
/// Blocks that end together are replaced together, so the last ones may crowd onto a few
/// multiprocessors. On average, this fraction of the last wave's free places costs time too.
constexpr double crowded_fraction = 0.25;
/// Where no other block's products hide a block's start and end, they cost this many epilogues.
constexpr double lone_block_epilogues = 3;

// The register-staged pipeline's own terms, which no measurement is behind.

/// 32 banks of 4 bytes.
constexpr double shared_bytes_per_cycle = 128;
/// Only other blocks overlap a block's steps, so this much of the faster ones is taken to show.
constexpr double exposed_fraction = 0.25;

/// Of one multiprocessor.
double multiply_adds_per_cycle(const TiledConfig& config, DType dtype, const Rates& rates) {
  const auto bytes = static_cast<double>(size_of(dtype));
  if (config.atom != fma && dtype == DType::float64) return rates.mma64;
  // Most targets widen a float8 to 16 bits.
  if (config.atom != fma) return is_float8(dtype) ? rates.mma : rates.mma * 2 / bytes;
  return dtype == DType::float64 ? rates.fma64 : rates.fma * 4 / std::max(bytes, 4.0);
}

/// The fraction of that rate that a tile of float32 or float64 reaches, on a target that has the
/// interleaved pipeline.
double fraction_of_rate(const TiledConfig& config, DType dtype, const Target& target) {
  const bool is_wide = config.is_interleaved() ||
                       (config.atom == fma && dtype == DType::float32 && target.matrix.mma);
  const auto area = static_cast<double>(config.tile_m * config.tile_n);
  return is_wide && area < least_full_rate_area ? thin_tile_efficiency : 1;
}

/// Of storing a k tile to shared memory, and of reading it into every warp tile.
double shared_memory_cycles(const TiledConfig& config, DType dtype) {
  // With fma, each element goes to 8 or 4 lanes, and is widened there.
  const bool is_fma = config.atom == fma;
  const std::int64_t read = config.tile_m * config.warps_n * (is_fma ? 8 : 1) +
                            config.tile_n * config.warps_m * (is_fma ? 4 : 1);
  const std::int64_t bytes =
      read * config.tile_k * bytes_per_element(is_fma ? accumulator_type(dtype) : dtype);
  return static_cast<double>(bytes + config.stage_bytes(dtype)) / shared_bytes_per_cycle;
}

/// The slowest of multiplying, moving bytes from L2, and issuing the loads.
double cycles_per_k_tile(const TiledConfig& config, const ProblemShape& shape,
                         const Target& target) {
  const Rates& rates = target.rates;
  const auto bytes = static_cast<double>(size_of(shape.dtype));
  const auto tile_k = static_cast<double>(config.tile_k);
  const double multiplying = static_cast<double>(config.tile_m * config.tile_n) * tile_k /
                             multiply_adds_per_cycle(config, shape.dtype, rates) /
                             fraction_of_rate(config, shape.dtype, target);
  double moving = 0;
  double issuing = 0;
  for (std::size_t operand = 0; operand < 2; ++operand) {
    const std::int64_t tile_mn = operand == 0 ? config.tile_m : config.tile_n;
    const std::int64_t mn = operand == 0 ? shape.m : shape.n;
    // A tile that is narrower than a cache line still brings all of it.
    const bool by_lines = config.is_register_staged() && shape.mn_major.at(operand);
    const std::int64_t fetched =
        by_lines ? std::max(tile_mn, cache_line_bytes / bytes_per_element(shape.dtype)) : tile_mn;
    moving += static_cast<double>(std::min(fetched, mn)) * tile_k * bytes / rates.copy_bytes;
    const bool in_packs =
        shape.packed.at(operand) && !config.transposes(shape.mn_major.at(operand));
    issuing += static_cast<double>(tile_mn) * tile_k *
               (in_packs ? bytes / issued_bytes_per_cycle : issue_cycles_per_element);
  }
  // The warps that multiply also issue the loads, and hide half of that cost.
  const double computing = multiplying + issuing / 2;
  if (config.is_register_staged()) {
    const double sharing = shared_memory_cycles(config, shape.dtype);
    return std::lerp(std::max({computing, moving, issuing, sharing}), computing + moving + sharing,
                     exposed_fraction);
  }
  return std::max({computing, moving, issuing});
}

/// Of adding up split-K's partial sums.
double reduction_cycles(const TiledConfig& config, DType dtype, const Target& target) {
  if (config.split_k == 1) return 0;
  const std::int64_t sums = config.work_tiles * config.tile_m * config.tile_n;
  // Those that L2 has no room for make a second trip, to memory.
  const std::int64_t evicted = std::max<std::int64_t>(
      sums - target.l2_bytes / bytes_per_element(accumulator_type(dtype)), 0);
  return reduction_launch_cycles +
         static_cast<double>(sums + evicted) / reduction_elements_per_cycle;
}

/// How many work tiles' time the busiest multiprocessor takes.
double work_tiles_in_turn(const TiledConfig& config, DType dtype, const Target& target) {
  const std::int64_t share = ceil_div(config.work_tiles, target.multiprocessors);
  if (!config.is_interleaved()) return static_cast<double>(share);
  const std::int64_t resident = config.resident_blocks(dtype, target);
  const auto count = static_cast<double>(share);
  if (share > resident)
    return std::lerp(count, static_cast<double>(round_up(share, resident)), crowded_fraction);
  return share * config.threads() < busy_threads ? count * few_threads_slowdown : count;
}

}  // namespace

double expected_cycles(const TiledConfig& config, const ProblemShape& shape, const Target& target) {
  const auto area = static_cast<double>(config.tile_m * config.tile_n);
  const bool is_lone = config.is_interleaved() && config.resident_blocks(shape.dtype, target) == 1;
  const double work_tile =
      static_cast<double>(config.k_tiles_per_split) * cycles_per_k_tile(config, shape, target) +
      (is_lone ? lone_block_epilogues : 1) * area * static_cast<double>(config.warps_k) /
          epilogue_elements_per_cycle +
      setup_cycles;
  return work_tiles_in_turn(config, shape.dtype, target) * work_tile +
         reduction_cycles(config, shape.dtype, target);
}

}  // namespace kiln::contraction
