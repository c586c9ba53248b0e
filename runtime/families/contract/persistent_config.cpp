#include "runtime/families/contract/persistent_config.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/atom.h"
#include "runtime/families/contract/persistent_cost.h"
#include "runtime/families/contract/split_k.h"
#include "runtime/families/contract/tma_layout.h"

namespace kiln::contraction {
namespace {

/// A block tile's m, and how its consumers share it.
struct Arrangement {
  std::int64_t tile_m;
  std::int64_t consumers;
  bool ping_pong;
  /// What a consumer has registers for: where TMA loads both operands, and where the producer needs
  /// more of them for cp.async.
  std::int64_t most_n;
  std::int64_t most_n_with_copies;
};

// clang-format off
constexpr Arrangement arrangements[] = {
    {8, 1, false, 256, 256},   {16, 1, false, 256, 256},  {32, 1, false, 256, 256},
    {64, 1, false, 256, 256},  {128, 2, false, 256, 256}, {192, 3, false, 192, 128},
    {256, 2, false, 160, 128}, {64, 2, true, 256, 256},   {128, 2, true, 160, 128}};
constexpr Cluster clusters[] = {{}, {2, 1, 1}, {1, 2, 1}, {1, 1, 2}, {1, 1, 4}, {1, 1, 8}};
// clang-format on

/// Of wgmma.
constexpr std::int64_t atom_m = 64;
constexpr std::int64_t atom_n_step = 16;
constexpr std::int64_t mbarrier_bytes = 8;
/// A warp's epilogue takes the smaller where that makes room for a stage, and there are not enough.
constexpr std::int64_t usual_buffer_bytes = 4096;
constexpr std::int64_t small_buffer_bytes = 2048;
constexpr std::int64_t enough_stages = 5;

/// Stored tunings name options, so these do not follow the target's row.
constexpr std::int64_t stage_counts[] = {2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 24};

/// The widths worth offering: for each count of tiles along n, the least that covers it.
bool suits_problem(const PersistentConfig& config, const PersistentShape& shape) {
  const auto power_of_two = [](std::int64_t value) {
    return std::has_single_bit(static_cast<std::uint64_t>(value));
  };
  if (config.tile_m < atom_m &&
      (shape.m > config.tile_m || (config.tile_m > 8 && 2 * shape.m <= config.tile_m)))
    return false;
  return power_of_two(config.tile_n) ||
         ceil_div(shape.n, config.tile_n) < ceil_div(shape.n, config.tile_n - atom_n_step);
}

bool has_registers(const Arrangement& row, const PersistentConfig& config,
                   const PersistentShape& shape) {
  const bool copies =
      !shape.loads_by_tma(0, config.tile_m) || !shape.loads_by_tma(1, config.tile_n);
  const std::int64_t n = shape.products * config.tile_n;
  if (n > (copies ? row.most_n_with_copies : row.most_n)) return false;
  if (shape.products > 1 && config.stored_mn(1, shape) != config.tile_n) return false;
  if (!is_float8(shape.dtype)) return true;
  // A k tile's sums have registers too: those of a whole row of the tile, or of half of one.
  const std::int64_t accumulators = config.rows() / atom_m * n;
  if (row.consumers > 2 || copies) return accumulators + n <= 256;
  return !config.promotes_halves(shape) || (accumulators <= 256 && n % 32 == 0);
}

/// Those that fit in shared memory.
Dims possible_stages(PersistentConfig config, const PersistentShape& shape, const Target& target) {
  Dims stages;
  for (const std::int64_t count : stage_counts) {
    config.stages = count;
    if (config.shared_bytes(shape) <= static_cast<std::int64_t>(target.shared_bytes))
      stages.push_back(count);
  }
  return stages;
}

void fit_stages(PersistentConfig& config, const PersistentShape& shape, const Target& target) {
  for (const std::int64_t bytes : {usual_buffer_bytes, small_buffer_bytes}) {
    PersistentConfig trial = config;
    trial.buffer_bytes = bytes;
    trial.stages = possible_stages(trial, shape, target).back();
    if (config.stages < std::min(trial.stages, enough_stages)) config = trial;
  }
}

/// Of one split.
std::int64_t output_tiles(const PersistentConfig& config, const PersistentShape& shape) {
  return shape.batch * ceil_div(shape.m, config.cluster.m * config.tile_m) *
         ceil_div(shape.n, config.cluster.n * config.tile_n);
}

/// Besides the usual counts: the most that leave each block one work tile.
Dims possible_splits(const PersistentConfig& config, const PersistentShape& shape,
                     const Target& target) {
  if (shape.products > 1 || !shape.phase_taps.empty()) return {1};
  const std::int64_t tiles = output_tiles(config, shape);
  const std::int64_t k_tiles = ceil_div(shape.k, shape.tile_k());
  Dims splits = usual_splits(k_tiles, tiles);
  splits.push_back(
      std::clamp<std::int64_t>(resident_clusters(config.cluster, target) / tiles, 1, k_tiles));
  std::ranges::sort(splits);
  splits.erase(std::unique(splits.begin(), splits.end()), splits.end());
  return splits;
}

/// It may have fewer splits than were asked for, since none is empty.
PersistentConfig with_split(PersistentConfig config, std::int64_t split_k,
                            const PersistentShape& shape) {
  const std::int64_t k_tiles = ceil_div(shape.k, shape.tile_k());
  config.k_tiles_per_split = ceil_div(k_tiles, split_k);
  config.split_k = ceil_div(k_tiles, config.k_tiles_per_split);
  config.work_tiles = config.split_k * output_tiles(config, shape);
  return config;
}

bool cluster_can_run(const PersistentConfig& config, const PersistentShape& shape) {
  const Cluster& cluster = config.cluster;
  if (cluster.m > 1) return shape.m > config.tile_m && shape.loads_by_tma(1, config.tile_n);
  if (cluster.n > 1)
    return shape.n > config.tile_n && config.tile_m >= 16 && shape.loads_by_tma(0, config.tile_m);
  if (cluster.k == 1) return true;
  // Each block needs a k tile, and room in the stages for its sums.
  std::int64_t fewest =
      ceil_div(shape.k, shape.tile_k()) - (config.split_k - 1) * config.k_tiles_per_split;
  for (const std::uint32_t taps : shape.phase_taps)
    fewest = std::min(fewest, std::popcount(taps) * shape.k_tiles_per_tap);
  const std::int64_t sums =
      round_up(config.tile_m, 16) * round_up(config.tile_n, 64) * shape.products;
  return !config.ping_pong && fewest >= cluster.k &&
         4 * sums <= config.stages * config.stage_bytes(shape);
}

/// A cluster along k is no gain beside split-K. A large one that had to wait for room would double
/// the time.
bool may_be_default(const PersistentConfig& config, const Target& target) {
  const Cluster& cluster = config.cluster;
  return cluster.k == 1 ||
         (config.split_k == 1 &&
          (cluster.k == 2 || config.work_tiles <= resident_clusters(cluster, target)));
}

/// With its cheapest cluster and split.
PersistentConfig cheapest(const PersistentConfig& tile, const PersistentShape& shape,
                          const Target& target) {
  std::optional<PersistentConfig> best;
  for (const Cluster& cluster : clusters) {
    PersistentConfig config = tile;
    config.cluster = cluster;
    for (const std::int64_t split_k : possible_splits(config, shape, target)) {
      config = with_split(config, split_k, shape);
      if (!cluster_can_run(config, shape) || !may_be_default(config, target)) continue;
      config.cycles = expected_cycles(config, shape, target);
      if (!best || config.cycles < best->cycles) best = config;
    }
  }
  return best.value();
}

}  // namespace

std::string Cluster::name() const { return fmt::format("{}x{}x{}", m, n, k); }

std::string PersistentConfig::name() const {
  return fmt::format("{} {}x{}", ping_pong ? "ping-pong" : "wgmma", tile_m, tile_n);
}

std::int64_t PersistentConfig::stored_mn(std::size_t operand, const PersistentShape& shape) const {
  return round_up(tile_mn(operand), shape.operands.at(operand).mn_major ? shape.tile_k() : 1);
}

std::int64_t PersistentConfig::lines(std::size_t operand, const PersistentShape& shape) const {
  return stored_mn(operand, shape) * (operand == 1 ? shape.products : 1);
}

bool PersistentConfig::keeps_b(const PersistentShape& shape) const {
  return shape.batch == 1 && shape.n <= tile_n && cluster.size() == 1 && split_k == 1 &&
         k_tiles_per_split <= stages;
}

std::int64_t PersistentConfig::rows() const {
  return std::max(ping_pong ? tile_m : tile_m / consumers, atom_m);
}

bool PersistentConfig::promotes_halves(const PersistentShape& shape) const {
  return (rows() / atom_m + 1) * shape.products * tile_n > 384;
}

std::int64_t PersistentConfig::subtile_width(std::int64_t element_bytes) const {
  const auto widest = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(tile_n)));
  return std::min(widest, buffer_bytes / 16 / element_bytes);
}

std::int64_t PersistentConfig::threads() const {
  // One more warpgroup is the producer.
  return threads_of(Atom::wgmma) * (consumers + 1);
}

std::int64_t PersistentConfig::stage_bytes(const PersistentShape& shape) const {
  return (lines(0, shape) + lines(1, shape)) * panel_bytes;
}

std::int64_t PersistentConfig::shared_bytes(const PersistentShape& shape) const {
  return stages * (stage_bytes(shape) + 2 * mbarrier_bytes) + 4 * consumers * buffer_bytes;
}

std::vector<PersistentConfig> persistent_configs(const PersistentShape& shape,
                                                 const Target& target) {
  std::vector<PersistentConfig> configs;
  for (const Arrangement& row : arrangements) {
    for (std::int64_t tile_n = atom_n_step; tile_n <= row.most_n; tile_n += atom_n_step) {
      PersistentConfig config{row.tile_m, tile_n, row.consumers, row.ping_pong};
      if (!suits_problem(config, shape) || !has_registers(row, config, shape)) continue;
      fit_stages(config, shape, target);
      configs.push_back(cheapest(config, shape, target));
    }
  }
  std::ranges::stable_sort(configs, {}, &PersistentConfig::cycles);
  return configs;
}

PersistentConfig tuned(PersistentConfig config, const PersistentShape& shape,
                       const Planning& planning) {
  const Cluster usual = std::exchange(config.cluster, {});
  config.stages = planning.tunables.choose("contract.stages", config.stages,
                                           possible_stages(config, shape, planning.target));
  const std::int64_t split_k = planning.tunables.choose(
      "contract.shares", config.split_k, possible_splits(config, shape, planning.target));
  std::vector<PersistentConfig> options;
  std::vector<std::string> names;
  std::size_t chosen = 0;
  for (const Cluster& cluster : clusters) {
    config.cluster = cluster;
    config = with_split(config, split_k, shape);
    if (!cluster_can_run(config, shape)) continue;
    if (cluster.name() == usual.name()) chosen = options.size();
    options.push_back(config);
    names.push_back(cluster.name());
  }
  return options[planning.tunables.choose("contract.cluster", std::move(names), chosen)];
}

}  // namespace kiln::contraction
