#include "runtime/families/attention/backward_configs.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "runtime/core/dtype.h"
#include "runtime/core/error.h"
#include "runtime/core/layout.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {
namespace {

class BackwardChooser {
 public:
  BackwardChooser(const AttentionBackward& call, const Shape& shape, const Target& target)
      : call_(call), shape_(shape), target_(target) {}

  BackwardConfig run(Tunables& tunables) const {
    const Configs configs = ranked_configs();
    if (configs.empty()) {
      fail(ErrorKind::limit, "{} has too little shared memory for a d of {} and {} in {}",
           target_.name, shape_.key_size, shape_.value_size, name_of(shape_.dtype));
    }
    if (call_.pass == Pass::scores) return configs[0];
    std::vector<std::string> names;
    names.reserve(configs.size());
    for (const BackwardConfig& config : configs) names.push_back(config.name());
    BackwardConfig config =
        configs[holds_keys() ? tunables.choose("attention_backward.key_tile", names, 0)
                             : tunables.choose("attention_backward.query_tile", names, 0)];
    if (holds_keys()) {
      const std::int64_t splits = usual_splits(config);
      config.splits = tunables.choose("attention_backward.splits", splits,
                                      {1, ceil_div(splits, 2), 2 * splits});
    }
    config.section_strips = section_strips(config);
    return config;
  }

 private:
  using Configs = std::vector<BackwardConfig>;
  using Pass = AttentionBackward::Pass;

  struct Tile {
    std::int64_t rows, streamed, warps_m, parts;
  };
  // The best first.
  // clang-format off
  static constexpr Tile fma_tiles[] = {
      {64, 32, 4, 1}, {32, 32, 4, 1}, {16, 32, 4, 1}, {16, 16, 4, 1}, {8, 8, 2, 1}, {4, 8, 1, 2}};
  static constexpr Tile matrix_tiles[] = {
      {64, 64, 4, 1}, {64, 32, 4, 1}, {64, 32, 4, 2}, {32, 32, 2, 1}, {32, 32, 2, 2},
      {16, 32, 1, 1}, {16, 32, 1, 2}, {16, 32, 1, 4}};
  // clang-format on

  /// Of each atom's tiles, how many a tuning can choose from.
  static constexpr std::size_t offered_tiles = 2;
  /// With fewer stages, the persistent kernel waits for its loads.
  static constexpr std::int64_t enough_stages = 3;
  static constexpr std::int64_t most_stages = 4;

  bool holds_keys() const { return call_.pass == Pass::keys; }

  /// Those of a warp tile's two sums.
  std::int64_t summed_columns(const BackwardConfig& config) const {
    if (call_.pass == Pass::scores) return config.streamed;
    return config.part_columns(shape_.key_size) +
           config.part_columns(holds_keys() ? shape_.value_size : shape_.key_size);
  }

  /// The registers of one thread that hold accumulators, and what a score function needs beside
  /// them: the query side's slopes, or the elements that it loads.
  std::int64_t registers_of(const BackwardConfig& config) const {
    const std::int64_t beside = call_.scores.slope && call_.pass == Pass::queries ? config.streamed
                                : shape_.changes_scores ? config.streamed / 2
                                                        : 0;
    const std::int64_t line_bytes = (summed_columns(config) + 2 * config.streamed + beside) *
                                    bytes_per_element(compute_type(shape_.dtype));
    return config.rows / config.warps_m * line_bytes / 4 / threads_of(config.atom);
  }

  /// As many as leave room for addresses and operands. WMMA's operands take twice as many.
  static std::int64_t most_registers(Atom atom) {
    return atom == Atom::wgmma ? 208 : atom == Atom::wmma ? 112 : 160;
  }

  bool fits(const BackwardConfig& config) const {
    return registers_of(config) <= most_registers(config.atom) &&
           config.shared_bytes(call_, shape_) <= static_cast<std::int64_t>(target_.shared_bytes);
  }

  /// With as many stages as are useful and fit.
  void add_if_it_fits(BackwardConfig config, Configs& configs) const {
    config.holds_keys = holds_keys();
    if (!fits(config)) return;
    const auto deepen = [&](std::int64_t BackwardConfig::*stages, std::int64_t most) {
      for (BackwardConfig trial = config; ++(trial.*stages) <= most && fits(trial);) config = trial;
    };
    if (config.is_persistent()) {
      deepen(&BackwardConfig::stages, enough_stages);
      deepen(&BackwardConfig::resident_stages, 2);
      deepen(&BackwardConfig::stages, most_stages);
    } else if (config.atom == Atom::mma && call_.pass != Pass::scores) {
      deepen(&BackwardConfig::stages, 2);
    }
    configs.push_back(config);
  }

  Configs tiled_configs(Atom atom) const {
    using Tiles = std::span<const Tile>;
    const std::int64_t packed = call_.pass == Pass::scores ? 1 : shape_.group;
    Configs configs;
    for (const Tile& tile : atom == Atom::fma ? Tiles(fma_tiles) : Tiles(matrix_tiles)) {
      // On RDNA, the addresses of a score function's loads fill the registers.
      if (atom == Atom::wmma && shape_.changes_scores && tile.streamed > 32) continue;
      // Parts repeat work, so they serve only where nothing of their size fits without them.
      if (tile.parts > 1 && !configs.empty() && configs.back().rows == tile.rows) continue;
      add_if_it_fits({{tile.rows, packed}, atom, tile.streamed, tile.warps_m, tile.parts}, configs);
    }
    return configs;
  }

  /// The cheapest first.
  Configs persistent_configs() const {
    Configs configs;
    for (const std::int64_t parts : {1, 2}) {
      for (std::int64_t streamed = 32; streamed <= 128; streamed += 16) {
        const std::int64_t packed = std::gcd(shape_.group, holds_keys() ? streamed : 64);
        add_if_it_fits({{128 / parts, packed}, Atom::wgmma, streamed, 2 / parts, parts, 2},
                       configs);
      }
    }
    std::ranges::stable_sort(configs, {},
                             [&](const BackwardConfig& config) { return cycles_of(config); });
    return configs;
  }

  /// Of the persistent kernel, over all multiprocessors. The constants are fitted to an H100.
  double cycles_of(const BackwardConfig& config) const {
    constexpr std::int64_t weighing_cycles_for_line = 7;
    constexpr std::int64_t weighing_latency = 200;
    constexpr std::int64_t step_latency = 200;
    constexpr std::int64_t work_tile_cycles = 2000;

    // A wgmma of 64 x n x 16 takes n / 2 cycles, unless shared memory takes longer to give it A
    // too.
    const std::int64_t n = config.streamed;
    const std::int64_t terms = config.columns(shape_.key_size) + config.columns(shape_.value_size);
    const std::int64_t turn =
        terms / 16 * std::max(n / 2, 16 + n / 4) + n / 16 * summed_columns(config) / 2;
    const std::int64_t step = turn +
                              std::max(turn, weighing_cycles_for_line * n + weighing_latency) +
                              step_latency + (config.stages < enough_stages ? turn : 0);
    const std::int64_t lines = holds_keys() ? shape_.queries * config.packed : shape_.keys;
    const std::int64_t strips = holds_keys() ? shape_.group / config.packed : 1;
    // Causal work sees half of the lines, and on average wastes half of a tile.
    const std::int64_t seen = shape_.is_causal ? (lines + n) / 2 : round_up(lines, n);
    const std::int64_t cycles =
        strips * seen * step / n + work_tile_cycles / config.resident_stages;
    return static_cast<double>(config.work_tiles(shape_)) * static_cast<double>(cycles);
  }

  /// The first is the default.
  Configs ranked_configs() const {
    Configs configs;
    const auto add = [&](Configs more) {
      more.resize(std::min(more.size(), offered_tiles));
      configs.insert(configs.end(), more.begin(), more.end());
    };
    if (target_.matrix.wgmma && is_half(shape_.dtype) && call_.pass != Pass::scores)
      add(persistent_configs());
    const Atom atom = is_half(shape_.dtype) ? atom_for_halves(target_.matrix) : Atom::fma;
    if (atom != Atom::fma && target_.matrix.need_tuning) add(tiled_configs(Atom::fma));
    add(tiled_configs(atom));
    return configs;
  }

  /// Those with which the busiest block is done soonest. Time is counted in streamed rows.
  std::int64_t usual_splits(const BackwardConfig& config) const {
    // To store a work tile's partial sums and read them again takes as long as so many.
    constexpr std::int64_t rows_for_partial_sums = 640;
    const std::int64_t blocks = target_.multiprocessors * (config.is_persistent() ? 1 : 2);
    const std::int64_t tiles = config.work_tiles(shape_);
    if (tiles >= 2 * blocks) return 1;
    const std::int64_t rows = shape_.group * shape_.queries / (shape_.is_causal ? 2 : 1);
    return std::ranges::min(
        axes_from(1, static_cast<std::size_t>(blocks) + 1), {}, [&](std::int64_t splits) {
          // Causal work tiles even out, but the longest takes twice the mean.
          const std::int64_t places = shape_.is_causal ? std::max(tiles * splits, 2 * blocks)
                                                       : round_up(tiles * splits, blocks);
          return places * (ceil_div(rows, splits) + (splits > 1 ? rows_for_partial_sums : 0));
        });
  }

  /// As many as keep what they stream in half of L2. But each block takes several work tiles of a
  /// section, or long and short ones would not even out.
  std::int64_t section_strips(const BackwardConfig& config) const {
    constexpr std::int64_t least_rounds = 4;
    if (!shape_.is_causal) return 1;
    const std::int64_t strips = config.strips(shape_);
    const std::int64_t lines = holds_keys() ? ceil_div(shape_.group * shape_.queries, config.splits)
                                            : ceil_div(shape_.keys * config.packed, shape_.group);
    const std::int64_t bytes =
        lines * (shape_.key_size + shape_.value_size) * bytes_per_element(shape_.dtype);
    const std::int64_t most = std::max(
        target_.l2_bytes / 2 / bytes,
        ceil_div(least_rounds * target_.multiprocessors, config.work_tiles(shape_) / strips));
    return ceil_div(strips, ceil_div(strips, most));
  }

  const AttentionBackward& call_;
  const Shape& shape_;
  const Target& target_;
};

}  // namespace

std::string BackwardConfig::name() const {
  return fmt::format("{} {}x{}{}", name_of(atom), rows, streamed, parts > 1 ? " in parts" : "");
}

std::int64_t BackwardConfig::threads() const {
  // One more warpgroup is the producer.
  return threads_of(atom) * (warps_m * parts + (is_persistent() ? 1 : 0));
}

std::int64_t BackwardConfig::columns(std::int64_t size) const {
  const std::int64_t unit = atom == Atom::mfma || (atom == Atom::fma && size > 16) ? 32 : 16;
  return round_up(size, is_persistent() ? unit : unit * parts);
}

std::int64_t BackwardConfig::part_columns(std::int64_t size) const {
  // A wgmma's operand starts at a panel.
  return (is_persistent() && parts > 1 ? round_up(size, 64 * parts) : columns(size)) / parts;
}

std::int64_t BackwardConfig::shared_bytes(const AttentionBackward& call, const Shape& shape) const {
  const auto line = [&](std::int64_t size) {
    return is_persistent() ? round_up(size, 64 * parts) : line_length(columns(size));
  };
  const std::int64_t element = bytes_per_element(shape.dtype);
  const std::int64_t operands = element * (resident_stages * rows + stages * streamed) *
                                (line(shape.key_size) + line(shape.value_size));
  const std::int64_t statistics =
      stages * streamed * call.statistics_size() * bytes_per_element(compute_type(shape.dtype));
  // Each consumer has a panel for its results. The work tiles and mbarriers take the rest.
  return operands + statistics +
         (is_persistent() ? element * 128 * 64 + 768 : element * 2 * rows * streamed);
}

BackwardConfig choose_config(const AttentionBackward& call, const Shape& shape,
                             const Planning& planning) {
  return BackwardChooser(call, shape, planning.target).run(planning.tunables);
}

}  // namespace kiln::attention
