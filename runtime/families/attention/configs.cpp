#include "runtime/families/attention/configs.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <span>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {
namespace {

using enum Atom;

/// A block's rows and keys, and its warp tiles along each. In each list, the faster come first.
struct Tile {
  std::int64_t rows, keys, warps_m, slices;
};
// clang-format off
constexpr Tile fma_tiles[] = {
    {64, 32, 4, 1}, {32, 32, 4, 1}, {16, 32, 4, 1}, {8, 32, 2, 2}, {8, 16, 2, 2}, {4, 32, 1, 4}, {4, 8, 1, 1}};
constexpr Tile tiles_for_wave_32[] = {
    {128, 64, 4, 1}, {64, 64, 4, 1}, {64, 32, 4, 1}, {32, 64, 2, 2}, {32, 32, 2, 2}, {16, 64, 1, 4}, {16, 32, 1, 2}};
/// A slice has at least MFMA's k, of 32 keys.
constexpr Tile mfma_tiles[] = {
    {128, 64, 4, 1}, {64, 64, 4, 1}, {64, 32, 4, 1}, {32, 64, 2, 2}, {32, 32, 2, 1}, {16, 64, 1, 2}, {16, 32, 1, 1}};
// clang-format on

/// While no more rows share a key head, the time goes to reading k and v.
constexpr std::int64_t few_rows = 32;
constexpr std::int64_t most_stages = 4;
constexpr std::int64_t widest_wgmma = 256;
/// In key tiles. A persistent kernel is slow to start, so shorter splits gain nothing.
constexpr std::int64_t shortest_persistent_split = 2;
/// Beyond the first figure, a split must have as many keys as the second. So a cache that is mostly
/// empty leaves few blocks idle.
constexpr std::int64_t most_short_splits = 32;
constexpr std::int64_t keys_in_long_split = 512;

/// The registers of one thread that hold accumulators and operands.
std::int64_t registers_of(const Config& config, const Shape& shape) {
  const std::int64_t keys = config.keys / config.slices;
  const std::int64_t halves =
      config.is_persistent() ? keys + (config.holds_q ? config.columns(shape.key_size) : 0) : 0;
  const std::int64_t row_bytes =
      (config.columns(shape.value_size) + keys) * bytes_per_element(compute_type(shape.dtype)) +
      2 * halves;
  return config.rows / config.warps_m * row_bytes / 4 / threads_of(config.atom);
}

/// As many as leave room for addresses and the softmax, without a spill.
std::int64_t most_registers(const Config& config, const Shape& shape) {
  if (!config.is_persistent()) return config.atom == mma ? 192 : 160;
  if (config.warps_m == 3) return shape.changes_scores ? 112 : 128;
  return !config.holds_q ? 200 : shape.changes_scores && shape.dense_bytes == 0 ? 176 : 192;
}

bool fits(const Config& config, const Shape& shape, const Target& target) {
  return registers_of(config, shape) <= most_registers(config, shape) &&
         config.shared_bytes(shape) <= static_cast<std::int64_t>(target.shared_bytes);
}

/// Enough to give every multiprocessor work.
std::int64_t usual_splits(const Config& config, const Shape& shape, const Target& target) {
  const std::int64_t blocks = target.multiprocessors * (config.is_persistent() ? 1 : 2);
  const std::int64_t tiles = ceil_div(shape.keys, config.keys);
  const std::int64_t most =
      std::min(config.is_persistent() ? tiles / shortest_persistent_split : tiles,
               std::max(most_short_splits, shape.keys / keys_in_long_split));
  const std::int64_t splits = std::min(blocks / config.work_tiles(shape), most);
  return splits > most_short_splits ? splits / most_short_splits * most_short_splits
                                    : std::max<std::int64_t>(splits, 1);
}

/// Of a persistent kernel, in a multiprocessor's cycles. The constants are fitted to an H100.
double cycles_of(Config config, const Shape& shape, const Target& target) {
  constexpr double multiply_adds_in_cycle = 1815;
  constexpr double softmax_cycles_for_score = 0.105;
  // What the products add to a step, what the softmax does, and what each work tile costs.
  constexpr double product_latency = 450;
  constexpr double softmax_latency = 400;
  const auto work_tile_cycles = static_cast<double>(1200 + 450 * config.warps_m);

  config.splits = usual_splits(config, shape, target);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double scores = real(config.rows * config.keys);
  const double products = scores / multiply_adds_in_cycle *
                          real(config.columns(shape.key_size) + config.columns(shape.value_size));
  // A lone consumer has no other to hide its first product behind.
  const double softmax =
      scores * softmax_cycles_for_score + (config.warps_m == 1 ? products / 2 : 0);
  const double step = std::max(products + product_latency, softmax + softmax_latency);

  // A causal work tile goes up to its last query's key, and long ones pair up with short ones.
  const std::int64_t span = config.rows / config.packed;
  const std::int64_t row_tiles = ceil_div(shape.queries, span);
  const std::int64_t sampled = shape.is_causal ? std::min<std::int64_t>(row_tiles, 32) : 1;
  double tiles = 0;
  for (std::int64_t i = 0; i < sampled; ++i) {
    const std::int64_t end = ((2 * i + 1) * row_tiles / (2 * sampled) + 1) * span;
    const std::int64_t unseen =
        shape.is_causal ? std::max<std::int64_t>(shape.queries - end, 0) : 0;
    tiles +=
        real(ceil_div(std::max<std::int64_t>(shape.keys - unseen, 1), config.keys * config.splits));
  }
  const double longest = real(ceil_div(shape.keys, config.keys * config.splits));
  const double rounds = real(ceil_div(config.work_tiles(shape), target.multiprocessors));
  const double shared_out = real(config.work_tiles(shape)) / real(target.multiprocessors);
  return rounds * work_tile_cycles +
         step * std::max(longest, tiles / real(sampled) * (sampled > 1 ? shared_out : rounds));
}

/// The cheapest first.
std::vector<Config> persistent_configs(const Shape& shape, const Target& target) {
  if (!target.matrix.wgmma || !is_half(shape.dtype)) return {};
  // Few keys get one or two tiles that fit them.
  const std::set<std::int64_t> widths = {
      32, 64, 96, 128, 192, round_up(shape.keys, 16), round_up(ceil_div(shape.keys, 2), 16)};
  std::vector<Config> configs;
  for (const std::int64_t consumers : {2, 3, 1}) {
    for (const std::int64_t keys : widths) {
      Config config{
          {64 * consumers, std::gcd<std::int64_t>(shape.group, 64)}, wgmma, keys, consumers};
      config.stages = 2;
      if (keys <= widest_wgmma && fits(config, shape, target)) configs.push_back(config);
    }
  }
  std::ranges::stable_sort(configs, {},
                           [&](const Config& config) { return cycles_of(config, shape, target); });
  return configs;
}

/// First those that are more than half full, and then the smallest.
std::vector<Config> tiled_configs(Atom atom, const Shape& shape, const Target& target) {
  std::vector<Config> configs;
  using Tiles = std::span<const Tile>;
  for (const Tile& tile : atom == fma    ? Tiles(fma_tiles)
                          : atom == mfma ? Tiles(mfma_tiles)
                                         : Tiles(tiles_for_wave_32)) {
    const Config config{{tile.rows, shape.group}, atom, tile.keys, tile.warps_m, tile.slices};
    if (fits(config, shape, target)) configs.push_back(config);
  }
  std::ranges::stable_sort(configs, {}, [&](const Config& config) {
    return config.rows < 2 * shape.group * shape.queries ? 0 : config.rows;
  });
  return configs;
}

/// All that the target can run. The first is the default.
std::vector<Config> ranked_configs(const Shape& shape, const Target& target) {
  const Atom atom = is_half(shape.dtype) ? atom_for_halves(target.matrix) : fma;
  std::vector<Config> configs = tiled_configs(atom, shape, target);
  const auto add = [&](const std::vector<Config>& more, bool first) {
    configs.insert(first ? configs.begin() : configs.end(), more.begin(), more.end());
  };
  if (atom != fma && target.matrix.need_tuning) add(tiled_configs(fma, shape, target), true);
  // A copy for TMA would read the whole of a cache.
  add(persistent_configs(shape, target),
      shape.group * shape.queries > few_rows && (shape.keys_suit_tma || !shape.has_lengths));
  return configs;
}

/// Those from the configuration's own on, that fit.
Dims possible_stages(Config config, std::int64_t Config::*stages, const Shape& shape,
                     const Target& target) {
  Dims counts;
  for (; config.*stages <= most_stages && fits(config, shape, target); ++(config.*stages))
    counts.push_back(config.*stages);
  return counts;
}

/// The next work tile's q should arrive while this one's is in use.
void place_queries(Config& config, const Shape& shape, const Target& target) {
  config.holds_q = true;
  config.holds_q = fits(config, shape, target);
  const bool is_short = shape.keys <= 2 * config.keys;
  config.query_stages =
      std::min(is_short ? most_stages : 2,
               possible_stages(config, &Config::query_stages, shape, target).back());
}

/// Where blocks are many, those of one multiprocessor hide each other's loads.
std::int64_t usual_stages(const Config& config, const Shape& shape, const Target& target) {
  if (config.is_persistent()) return most_stages;
  if (!config.streams()) return 1;
  const std::int64_t blocks = ceil_div(config.work_tiles(shape), target.multiprocessors);
  return blocks == 1 ? 3 : blocks <= 3 ? 2 : 1;
}

/// As many as keep their keys and values in L2, evened out. An H100's has two halves, which each
/// keep a copy of what they read.
std::int64_t section_strips(const Config& config, const Shape& shape, const Target& target) {
  if (!shape.is_causal) return 1;
  const std::int64_t head_bytes =
      shape.keys * (shape.key_size + shape.value_size) * bytes_per_element(shape.dtype);
  const std::int64_t most = std::max<std::int64_t>(target.l2_bytes * 3 / 8 / head_bytes, 1) *
                            (shape.group / config.packed) * config.splits;
  const std::int64_t strips = config.strips(shape);
  return ceil_div(strips, ceil_div(strips, most));
}

}  // namespace

std::string Config::name() const { return fmt::format("{} {}x{}", name_of(atom), rows, keys); }

bool Config::streams() const { return atom == mma && rows <= few_rows; }

std::int64_t Config::threads() const {
  // One more warpgroup is the producer.
  return threads_of(atom) * (warps_m * slices + (is_persistent() ? 1 : 0));
}

std::int64_t Config::columns(std::int64_t size) const {
  return round_up(size, atom == mfma || (atom == fma && size > 16) ? 32 : 16);
}

std::int64_t Config::shared_bytes(const Shape& shape) const {
  const auto line = [&](std::int64_t size) {
    return is_persistent() ? round_up(size, 64) : line_length(columns(size));
  };
  const std::int64_t element = bytes_per_element(shape.dtype);
  const std::int64_t operands =
      element * (query_stages * rows * line(shape.key_size) +
                 stages * keys * (line(shape.key_size) + line(shape.value_size)));
  // Each row has a panel for its results, and a padded line of any staged tensor. The work tiles
  // and the mbarriers take the rest.
  if (is_persistent())
    return operands + rows * (64 * element + (keys + 16) * shape.dense_bytes) + 1024;
  // Each row of a slice has its sums, their padding, and its peak and total.
  const std::int64_t sums = slices * rows * (columns(shape.value_size) + 8 + 2);
  return std::max(operands + element * rows * keys,
                  sums * bytes_per_element(compute_type(shape.dtype)));
}

Config choose_config(const Shape& shape, const Planning& planning) {
  const Target& target = planning.target;
  const std::vector<Config> configs = ranked_configs(shape, target);
  std::vector<std::string> names;
  names.reserve(configs.size());
  for (const Config& config : configs) names.push_back(config.name());
  Config config = configs[planning.tunables.choose("attention.tile", names, 0)];
  if (config.is_persistent()) place_queries(config, shape, target);

  const std::int64_t splits = usual_splits(config, shape, target);
  config.splits =
      planning.tunables.choose("attention.splits", splits, {1, ceil_div(splits, 2), 2 * splits});
  const Dims stages = possible_stages(config, &Config::stages, shape, target);
  config.stages = planning.tunables.choose(
      "attention.stages", std::min(usual_stages(config, shape, target), stages.back()), stages);
  // Four blocks leave 128 registers for each thread, of which addresses and the like take 48.
  if (config.streams() && config.stages == 1 && registers_of(config, shape) <= 128 - 48)
    config.resident_blocks = 4;
  config.section_strips = section_strips(config, shape, target);
  return config;
}

}  // namespace kiln::attention
