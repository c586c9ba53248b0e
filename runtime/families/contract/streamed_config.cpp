#include "runtime/families/contract/streamed_config.h"

#include <algorithm>
#include <bit>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/streamed_cost.h"

namespace kiln::contraction {
namespace {

// The bounds of the options.
constexpr std::int64_t most_streaming_warps = 32;
constexpr std::int64_t most_weights_in_step = 128;
constexpr std::int64_t most_steps_in_tile = 16;
constexpr std::int64_t streamed_splits[] = {1, 2, 3, 4, 6, 8, 12, 16};
/// Larger ones leave some of an H100's multiprocessors unused.
constexpr std::int64_t most_clustered_splits = 2;

/// For each multiprocessor of an H100. More only delays the first step, and takes room from L1.
constexpr std::int64_t wanted_bytes_in_flight = 32 << 10;
/// The first stage is waited for, so it is no larger than the weights that come with it.
constexpr std::int64_t most_stage_bytes = wanted_bytes_in_flight;

/// Of a thread, for all but its sums and its patches. The first two are as NVRTC 13.0 allocates
/// them.
constexpr std::int64_t wgmma_registers = 32;
constexpr std::int64_t mma_registers = 36;
constexpr std::int64_t fma_registers = 76;
constexpr std::int64_t most_thread_registers = 224;

/// Tries each atom with a few shapes of a lane's step, in every block that a multiprocessor has
/// room for.
class StreamedPlanner {
 public:
  StreamedPlanner(const StreamedProblem& problem, const Prologue& prologue, const Target& target)
      : problem_(problem), prologue_(prologue), target_(target), shape_(problem, prologue) {}

  /// Each with its best split. The default comes first.
  std::vector<StreamedConfig> configs() const {
    std::vector<StreamedConfig> all;
    const MatrixInstructions& matrix = target_.matrix;
    const bool has_mma = matrix.mma && is_half(shape_.dtype);
    for (const PatchShape patch : patch_shapes()) {
      // A panel of the rows is 64 of k.
      if (has_mma && matrix.wgmma && patch.k >= 16) add_warp_tiles(Atom::wgmma, patch, all);
      if (has_mma) add_warp_tiles(Atom::mma, patch, all);
      if (!has_mma || matrix.need_tuning) add_warp_tiles(Atom::fma, patch, all);
    }
    std::ranges::stable_sort(all, {}, [&](const StreamedConfig& config) {
      return std::pair(config.atom == Atom::mma && matrix.need_tuning, config.cycles);
    });
    return all;
  }

  /// Those that leave each warp two steps.
  Dims splits(const StreamedConfig& config) const {
    Dims counts;
    for (const std::int64_t count : streamed_splits) {
      if (count == 1 || 2 * count * config.step_k() <= shape_.k) counts.push_back(count);
    }
    return counts;
  }

  /// It may have fewer splits than were asked for, since none is empty.
  StreamedConfig with_split(StreamedConfig config, std::int64_t split_k) const {
    const std::int64_t tiles =
        shape_.batch * ceil_div(shape_.m, config.tile_m) * ceil_div(shape_.n, config.tile_n());
    config.ahead = config.steps = 1;
    config.resident_blocks =
        std::clamp<std::int64_t>(std::min(resident_warps(config) / config.warps(),
                                          usual_shared_bytes() / config.shared_bytes(shape_.dtype)),
                                 1, ceil_div(tiles * split_k, target_.multiprocessors));
    lengthen_pipeline(config, split_k);
    config.k_tiles_per_split = ceil_div(ceil_div(shape_.k, config.tile_k()), split_k);
    config.split_k = ceil_div(shape_.k, config.k_tiles_per_split * config.tile_k());
    config.work_tiles = config.split_k * tiles;
    config.is_clustered =
        config.split_k > 1 &&
        config.split_k <= std::min(most_clustered_splits, target_.cluster_blocks) &&
        config.tile_n() % (32 * config.split_k) == 0 &&
        fits_32_bits(config.work_tiles * config.threads());
    config.cycles = expected_cycles(config, shape_, target_);
    return config;
  }

 private:
  /// 16 or 32 bytes along k, if the largest input lies so. Otherwise 8 lanes share a line along n.
  std::vector<PatchShape> patch_shapes() const {
    const PrologueInput& input = prologue_.inputs()[0];
    const PatchShape largest = largest_patch(problem_, prologue_);
    if (largest.k < 4) return {};
    const std::int64_t in_16_bytes = 128 / input.bits;
    const auto within = [&](std::int64_t n, std::int64_t k) {
      return PatchShape{std::min({n, in_16_bytes, largest.n}),
                        std::clamp<std::int64_t>(k, 4, largest.k)};
    };
    const auto line_bytes = [&](PatchShape shape) {
      return PatchLayout(problem_, input, shape).line_bytes();
    };
    std::vector shapes = {within(1, in_16_bytes), within(1, 2 * in_16_bytes)};
    if (line_bytes(within(8, in_16_bytes / 2)) > line_bytes(shapes[0]))
      shapes = {within(8, in_16_bytes / 2), within(4, in_16_bytes)};
    if (shapes[0].k == shapes[1].k) shapes.pop_back();
    return shapes;
  }

  void add_warp_tiles(Atom atom, PatchShape patch, std::vector<StreamedConfig>& all) const {
    // The rows are divided evenly among as few tiles as will do.
    const std::int64_t rows = ceil_div(shape_.m, ceil_div(shape_.m, atom == Atom::fma ? 8 : 64));
    const auto power = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows)));
    StreamedConfig config{atom, std::min(power, round_up(rows, 16)), patch};
    for (const PrologueInput& input : prologue_.inputs()) {
      const PatchLayout layout(problem_, input, patch);
      config.patch_registers += layout.registers();
      if (!input.memory.is_iota()) config.patch_loads += layout.lines();
      // cp.async came with mma, and moves no less than a word.
      if (&input == prologue_.inputs().data() && target_.matrix.mma && layout.line_bytes() >= 4)
        config.copied_bytes = layout.lines() * layout.line_bytes();
    }
    config.patches = patch.n == 1 ? 2 : 1;
    add_blocks(config, all);
    config.patches *= 2;
    if (config.patches * patch.n * patch.k <= most_weights_in_step) add_blocks(config, all);
  }

  void add_blocks(StreamedConfig config, std::vector<StreamedConfig>& all) const {
    const std::int64_t most_warps = resident_warps(config);
    const std::int64_t together = threads_of(config.atom) / 32;
    for (config.warps_k = 1; config.warps_k <= most_warps; config.warps_k *= 2) {
      for (config.warps_n = together; config.warps() <= most_warps; config.warps_n += together) {
        if (is_sensible(config)) all.push_back(with_best_split(config));
      }
    }
  }

  /// As many as a multiprocessor has the registers for, alike for each of its four schedulers.
  std::int64_t resident_warps(const StreamedConfig& config) const {
    const std::int64_t rows = config.atom_rows();
    const std::int64_t sums = config.patch.n * (config.atom == Atom::fma ? rows : rows / 4);
    const std::int64_t operands = config.atom == Atom::wgmma ? wgmma_registers
                                  : config.atom == Atom::mma ? mma_registers + rows / 2
                                                             : fma_registers;
    // What goes straight to registers is there for two steps.
    const std::int64_t patch = 2 * config.patch_registers - config.copied_bytes / 4;
    const std::int64_t registers = round_up(operands + config.patches * (sums + patch), 8);
    if (registers > most_thread_registers) return 0;
    return std::min({target_.registers_per_multiprocessor / (4 * 32 * registers) * 4,
                     target_.threads_per_multiprocessor / 32, most_streaming_warps});
  }

  /// The rest is left to L1, from which the scales come.
  std::int64_t usual_shared_bytes() const {
    return static_cast<std::int64_t>(target_.shared_bytes) * 5 / 7;
  }

  bool is_sensible(const StreamedConfig& config) const {
    const bool fills_waves = config.threads() % std::max(target_.wave_size, 64) == 0;
    // The epilogue's swizzle needs it.
    const bool has_whole_lines = config.tile_n() == 16 || config.tile_n() % 32 == 0;
    const bool has_work =
        config.tile_n() - config.warp_n() < shape_.n && config.step_k() < 2 * shape_.k;
    return fills_waves && has_whole_lines && (has_work || config.threads() == 64) &&
           config.shared_bytes(shape_.dtype) <= static_cast<std::int64_t>(target_.shared_bytes);
  }

  StreamedConfig with_best_split(const StreamedConfig& config) const {
    std::optional<StreamedConfig> best;
    for (const std::int64_t count : splits(config)) {
      const StreamedConfig split = with_split(config, count);
      if (!best || split.cycles < best->cycles) best = split;
      if (split.work_tiles > 2 * target_.multiprocessors) break;
    }
    return best.value();
  }

  /// The longer a k tile, the fewer barriers. But a split is whole k tiles.
  void lengthen_pipeline(StreamedConfig& config, std::int64_t split_k) const {
    const std::int64_t steps = ceil_div(shape_.k, split_k * config.step_k());
    const auto take_if_it_fits = [&](std::int64_t ahead, std::int64_t steps_in_tile) {
      StreamedConfig longer = config;
      longer.ahead = ahead;
      longer.steps = steps_in_tile;
      if (longer.shared_bytes(shape_.dtype) * config.resident_blocks <= usual_shared_bytes())
        config = longer;
    };
    const std::int64_t in_flight =
        config.resident_blocks * config.threads() * config.patches * config.copied_bytes;
    if (in_flight > 0 && in_flight < wanted_bytes_in_flight && steps > 1 &&
        (split_k == 1 || steps % 2 == 0))
      take_if_it_fits(2, 2);
    for (std::int64_t more = 2 * config.steps; more <= most_steps_in_tile && more < 2 * steps;
         more *= 2) {
      if ((split_k == 1 || steps % more == 0) &&
          config.stage_bytes(shape_.dtype) / config.steps * more <= most_stage_bytes)
        take_if_it_fits(config.ahead, more);
    }
  }

  const StreamedProblem& problem_;
  const Prologue& prologue_;
  const Target& target_;
  StreamedShape shape_;
};

}  // namespace

StreamedShape::StreamedShape(const StreamedProblem& problem, const Prologue& prologue)
    : dtype(problem.dtype()),
      batch(problem.size(problem.batch)),
      m(problem.size(problem.m)),
      n(problem.size(problem.n)),
      k(problem.size(problem.k)),
      bytes(prologue.bytes() / static_cast<double>(batch * n) / static_cast<double>(k)),
      instructions(prologue.instructions(false)),
      paired_instructions(prologue.instructions(true)) {}

std::string StreamedConfig::name() const {
  return fmt::format("{} {}x{} {}x{}", name_of(atom), warp_n(), 4 * patch.k, warps_n, warps_k);
}

std::int64_t StreamedConfig::atom_rows() const {
  return round_up(tile_m, atom == Atom::wgmma ? 16 : atom == Atom::mma ? 8 : 1);
}

std::int64_t StreamedConfig::row_width(DType dtype) const {
  return atom == Atom::wgmma ? 2 : std::min(patch.k, 16 / bytes_per_element(dtype));
}

std::int64_t StreamedConfig::stage_bytes(DType dtype) const {
  if (atom == Atom::wgmma) return atom_rows() * tile_k() * bytes_per_element(dtype);
  const std::int64_t part = patch.k * bytes_per_element(dtype);
  return tile_m * tile_k() / patch.k * (part > 16 ? part + 16 : part);
}

std::int64_t StreamedConfig::shared_bytes(DType dtype) const {
  const std::int64_t ring = ahead * threads() * patches * copied_bytes;
  return std::max(2 * stage_bytes(dtype) + ring,
                  warps_k * tile_m * tile_n() * bytes_per_element(DType::float32));
}

std::optional<StreamedConfig> cheapest_streamed_config(const StreamedProblem& problem,
                                                       const Prologue& prologue,
                                                       const Target& target) {
  const std::vector<StreamedConfig> configs = StreamedPlanner(problem, prologue, target).configs();
  if (configs.empty()) return std::nullopt;
  return std::ranges::min(configs, {}, &StreamedConfig::cycles);
}

StreamedConfig choose_streamed_config(const StreamedProblem& problem, const Prologue& prologue,
                                      const Planning& planning) {
  const StreamedPlanner planner(problem, prologue, planning.target);
  std::vector<StreamedConfig> configs = planner.configs();
  std::vector<std::string> options;
  options.reserve(configs.size());
  for (const StreamedConfig& config : configs) options.push_back(config.name());
  const StreamedConfig& config = configs[planning.tunables.choose("streamed.tile", options, 0)];
  const std::int64_t split_k =
      planning.tunables.choose("streamed.shares", config.split_k, planner.splits(config));
  return split_k == config.split_k ? config : planner.with_split(config, split_k);
}

}  // namespace kiln::contraction
