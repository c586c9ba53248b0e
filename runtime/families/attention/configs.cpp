#include "runtime/families/attention/configs.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {
namespace {

using enum Atom;

/// No more rows than this share a key head where the time goes to reading k and v.
constexpr std::int64_t few_rows = 32;
constexpr std::int64_t most_stages = 4;
/// The merge reads this many splits at once. Only splits of many keys are worth a second round.
constexpr std::int64_t splits_at_once = 32;
constexpr std::int64_t keys_in_long_split = 512;

/// What is left for accumulators and weights, of each thread's registers.
std::int64_t free_registers(const Config& config) {
  return !config.is_persistent() ? 176 : config.warps_m == 3 ? 128 : 200;
}

bool fits(const Config& config, const Shape& shape, const Target& target) {
  const std::int64_t words = bytes_per_element(compute_type(shape.dtype)) / 4;
  const std::int64_t keys = config.keys / config.slices;
  const std::int64_t columns =
      config.columns(shape.value_size) + keys + (config.is_persistent() ? keys / 2 : 0);
  return config.rows / config.warps_m * columns * words / threads_of(config.atom) <=
             free_registers(config) &&
         config.shared_bytes(shape) <= static_cast<std::int64_t>(target.shared_bytes);
}

/// The best first, for many rows.
std::vector<Config> tiled_configs(Atom atom, const Shape& shape) {
  struct Tile {
    std::int64_t rows, keys, warps_m, slices;
  };
  // clang-format off
  static const std::vector<Tile> for_fma = {
      {64, 32, 4, 1}, {32, 32, 4, 1}, {16, 32, 4, 1}, {16, 16, 4, 1}, {8, 64, 1, 4}, {8, 16, 2, 2}, {4, 8, 1, 1}};
  static const std::vector<Tile> for_matrices = {
      {128, 64, 4, 1}, {128, 32, 4, 1}, {64, 64, 4, 1}, {64, 32, 4, 1}, {32, 64, 2, 2}, {32, 32, 2, 1},
      {16, 64, 1, 4}, {16, 64, 1, 2}, {16, 32, 1, 1}};
  // clang-format on
  std::vector<Config> configs;
  for (const Tile& tile : atom == fma ? for_fma : for_matrices) {
    // MFMA's k is 32.
    if (atom == mfma ? tile.keys / tile.slices < 32
                     : atom != fma && tile.slices == 2 && tile.warps_m == 1)
      continue;
    configs.push_back({{tile.rows, shape.group}, atom, tile.keys, tile.warps_m, tile.slices});
  }
  return configs;
}

std::vector<Config> persistent_configs(const Shape& shape) {
  std::vector<Config> configs;
  for (const std::int64_t consumers : {2, 3, 1}) {
    for (std::int64_t keys = 48; keys <= 256; keys += 16) {
      Config config{
          {64 * consumers, std::gcd<std::int64_t>(shape.group, 64)}, wgmma, keys, consumers};
      config.stages = 2;
      configs.push_back(config);
    }
  }
  return configs;
}

std::int64_t usual_splits(const Config& config, const Shape& shape, const Target& target) {
  const std::int64_t blocks = target.multiprocessors * (config.is_persistent() ? 1 : 2);
  const std::int64_t tiles = ceil_div(shape.keys, config.keys);
  const std::int64_t most = std::min(config.is_persistent() ? tiles / 4 : tiles,
                                     std::max(splits_at_once, shape.keys / keys_in_long_split));
  const std::int64_t splits = std::min(blocks / config.work_tiles(shape), most);
  return std::max<std::int64_t>(splits > splits_at_once ? splits / splits_at_once * splits_at_once : splits, 1);
}

/// Of a persistent kernel, in a multiprocessor's cycles.
double cycles_of(Config config, const Shape& shape, const Target& target) {
  config.splits = usual_splits(config, shape, target);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double scores = real(config.rows * config.keys);
  const double products =
      scores * real(config.columns(shape.key_size) + config.columns(shape.value_size)) / 2048;
  const double exponentials = scores / 16;
  const double step = config.warps_m == 1 ? products + exponentials + 300
                                          : std::max(products, exponentials * 1.3) + 250;
  double tiles = real(ceil_div(shape.keys, config.keys));
  double rounds = real(ceil_div(config.work_tiles(shape), target.multiprocessors));
  if (shape.is_causal && shape.queries > config.rows) {
    const std::int64_t span = config.rows / config.packed;
    tiles = (real(shape.keys) - real(std::min(shape.queries, shape.keys)) / 2 +
             real(span + config.keys - std::gcd(span, config.keys)) / 2) /
            real(config.keys);
    rounds = std::max(real(config.work_tiles(shape)) / real(target.multiprocessors), 2.0);
  }
  return rounds * (tiles / real(config.splits) * step + 500);
}

/// All that the target can run. The first is the default.
std::vector<Config> ranked_configs(const Shape& shape, const Target& target) {
  const std::int64_t rows = shape.group * shape.queries;
  std::vector<Config> configs;
  const auto add = [&](std::vector<Config> more, const auto& rank) {
    std::erase_if(more, [&](const Config& config) { return !fits(config, shape, target); });
    std::ranges::stable_sort(more, {}, rank);
    configs.insert(configs.end(), more.begin(), more.end());
  };
  const auto add_tiled = [&](Atom atom) {
    // The rows that a tile wastes, beyond a half.
    add(tiled_configs(atom, shape),
        [&](const Config& config) { return config.rows >= 2 * rows ? config.rows : 0; });
  };
  const auto add_persistent = [&] {
    if (!target.matrix.wgmma || !is_half(shape.dtype)) return;
    add(persistent_configs(shape),
        [&](const Config& config) { return cycles_of(config, shape, target); });
  };
  const Atom atom = is_half(shape.dtype) ? atom_for_halves(target.matrix) : fma;
  // A copy for TMA would read the whole of a cache.
  const bool prefers_tiled = rows <= few_rows || (shape.has_lengths && !shape.keys_suit_tma);
  if (!prefers_tiled) add_persistent();
  if (atom != fma && target.matrix.need_tuning) add_tiled(fma);
  add_tiled(atom);
  if (prefers_tiled) add_persistent();
  return configs;
}

/// Chooses how many of a kind of stage there are, up to what shared memory holds.
void choose_stages(std::string_view name, std::int64_t Config::*stages, std::int64_t usual,
                   Config& config, const Shape& shape, const Planning& planning) {
  Dims options;
  for (Config trial = config; trial.*stages <= most_stages && fits(trial, shape, planning.target);
       ++(trial.*stages))
    options.push_back(trial.*stages);
  config.*stages =
      planning.tunables.choose(name, std::clamp(usual, options.front(), options.back()), options);
}

/// As many as keep their keys and values in half of L2, evened out.
std::int64_t section_strips(const Config& config, const Shape& shape, const Planning& planning) {
  if (!shape.is_causal) return 1;
  const std::int64_t head_bytes =
      shape.keys * (shape.key_size + shape.value_size) * bytes_per_element(shape.dtype);
  const std::int64_t room = planning.target.l2_bytes / 8 *
                            planning.tunables.choose("attention.l2", 4, {1, 2, 3, 6, 1000});
  const std::int64_t most =
      std::max<std::int64_t>(room / head_bytes, 1) * (shape.group / config.packed) * config.splits;
  const std::int64_t strips = config.strips(shape);
  return ceil_div(strips, ceil_div(strips, most));
}

}  // namespace

std::string Config::name() const { return fmt::format("{} {}x{}", name_of(atom), rows, keys); }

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
  // The rows have a panel each for their results. The work tiles and mbarriers take the rest.
  if (is_persistent()) return operands + element * rows * 64 + 1024;
  const std::int64_t sums = slices * rows * (columns(shape.value_size) + 8 + 2);
  return std::max(operands + element * rows * keys,
                  sums * bytes_per_element(compute_type(shape.dtype)));
}

Config choose_config(const Shape& shape, const Planning& planning) {
  const std::vector<Config> configs = ranked_configs(shape, planning.target);
  std::vector<std::string> names;
  names.reserve(configs.size());
  for (const Config& config : configs) names.push_back(config.name());
  Config config = configs[planning.tunables.choose("attention.tile", names, 0)];

  if (config.is_persistent()) {
    config.flags = planning.tunables.choose("attention.flags", 0, {1, 2, 3, 4, 5, 6, 7});
    const bool is_short = shape.keys <= 2 * config.keys;
    choose_stages("attention.query_stages", &Config::query_stages, is_short ? most_stages : 2,
                  config, shape, planning);
  }
  const bool streams = config.rows <= few_rows && config.atom == mma;
  choose_stages("attention.stages", &Config::stages,
                config.is_persistent() ? most_stages
                : streams              ? 3
                                       : 1,
                config, shape, planning);
  const std::int64_t splits = usual_splits(config, shape, planning.target);
  config.splits = planning.tunables.choose(
      "attention.splits", splits,
      {1, ceil_div(splits, 4), ceil_div(splits, 2), 2 * splits, 4 * splits});
  config.section_strips = section_strips(config, shape, planning);
  return config;
}

}  // namespace kiln::attention
