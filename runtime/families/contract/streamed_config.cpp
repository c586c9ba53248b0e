#include "runtime/families/contract/streamed_config.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln::contraction {
namespace {

/// A thread has 128 registers, and a multiprocessor 16 such warps.
constexpr std::int64_t most_streaming_warps = 16;
/// Of those registers, for accumulators and for patches in flight.
constexpr std::int64_t most_data_registers = 88;
constexpr std::int64_t most_stage_bytes = 48 << 10;
constexpr std::int64_t most_steps_ahead = 3;
constexpr std::int64_t most_steps_in_tile = 16;
constexpr std::int64_t streamed_splits[] = {1, 2, 3, 4, 6, 8, 12, 16};

std::int64_t power_of_two_for(std::int64_t count) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(count)));
}

class StreamedPlanner {
 public:
  StreamedPlanner(const StreamedProblem& problem, const Prologue& prologue, const Target& target)
      : problem_(problem),
        prologue_(prologue),
        target_(target),
        batch_(problem.size(problem.batch)),
        m_(problem.size(problem.m)),
        n_(problem.size(problem.n)),
        k_(problem.size(problem.k)),
        patch_(choose_patch()) {
    if (patch_.k < 4) return;
    for (const PrologueInput& input : prologue.inputs()) {
      const PatchLayout layout(problem, input, patch_);
      patch_registers_ += layout.registers();
      if (!input.memory.is_iota()) patch_loads_ += layout.lines();
    }
  }

  /// Each with its best split. The default comes first.
  std::vector<StreamedConfig> configs() const {
    std::vector<StreamedConfig> all;
    if (patch_.k < 4) return all;
    const bool has_mma = target_.matrix.mma && is_half(problem_.dtype());
    if (has_mma) add_atom(Atom::mma, all);
    if (!has_mma || target_.matrix.need_tuning) add_atom(Atom::fma, all);
    std::ranges::stable_sort(all, {}, [&](const StreamedConfig& config) {
      return std::pair(config.atom == Atom::mma && target_.matrix.need_tuning, config.cycles);
    });
    return all;
  }

  /// Those that leave each warp a few steps.
  Dims splits(const StreamedConfig& config) const {
    Dims counts;
    for (const std::int64_t count : streamed_splits) {
      if (count == 1 || 2 * count * config.step_k() <= k_) counts.push_back(count);
    }
    return counts;
  }

  /// It may have fewer splits than were asked for, since none is empty.
  StreamedConfig with_split(StreamedConfig config, std::int64_t split_k) const {
    const std::int64_t steps = ceil_div(k_, split_k * config.step_k());
    const std::int64_t budget =
        static_cast<std::int64_t>(target_.shared_bytes) * 7 / 8 / config.resident_blocks;
    const auto fits = [&](std::int64_t ahead, std::int64_t steps_in_tile) {
      StreamedConfig trial = config;
      trial.ahead = ahead;
      trial.steps = steps_in_tile;
      return trial.shared_bytes(problem_.dtype()) <= budget &&
             (steps_in_tile == ahead || trial.stage_bytes(problem_.dtype()) <= most_stage_bytes);
    };
    config.ahead = config.copied_bytes > 0 ? std::min(most_steps_ahead, steps) : 1;
    while (config.ahead > 1 && !fits(config.ahead, config.ahead)) --config.ahead;
    // The longer a k tile, the fewer barriers. But a split is whole k tiles.
    config.steps = config.ahead;
    for (std::int64_t more = 2; more <= most_steps_in_tile && more < 2 * steps; more *= 2) {
      if (more > config.ahead && (split_k == 1 || steps % more == 0) && fits(config.ahead, more))
        config.steps = more;
    }
    config.k_tiles_per_split = ceil_div(ceil_div(k_, config.tile_k()), split_k);
    config.split_k = ceil_div(k_, config.k_tiles_per_split * config.tile_k());
    config.work_tiles =
        config.split_k * batch_ * ceil_div(m_, config.tile_m) * ceil_div(n_, config.tile_n());
    config.cycles = cycles_of(config);
    return config;
  }

 private:
  /// 16 bytes along k, if the largest input lies so. Otherwise 8 lanes share a line along n.
  PatchShape choose_patch() const {
    const PrologueInput& input = prologue_.inputs()[0];
    const PatchShape largest = largest_patch(problem_, prologue_);
    const std::int64_t in_16_bytes = 128 / input.bits;
    const PatchShape along_k{1, std::min(largest.k, std::max<std::int64_t>(in_16_bytes, 4))};
    const PatchShape along_n{std::min({largest.n, in_16_bytes, std::int64_t{m_ > 16 ? 4 : 8}}),
                             std::min(largest.k, std::max<std::int64_t>(in_16_bytes / 2, 4))};
    const auto line_bytes = [&](PatchShape shape) {
      return PatchLayout(problem_, input, shape).line_bytes();
    };
    return line_bytes(along_n) > line_bytes(along_k) ? along_n : along_k;
  }

  std::int64_t data_registers(const StreamedConfig& config) const {
    const std::int64_t for_column =
        config.atom == Atom::mma ? 2 * ceil_div(config.tile_m, std::int64_t{8}) : config.tile_m;
    return config.strips * (patch_.n * for_column + 2 * patch_registers_ - config.copied_bytes / 4);
  }

  void add_atom(Atom atom, std::vector<StreamedConfig>& all) const {
    // The rows are divided evenly among as few tiles as will do.
    const std::int64_t rows = ceil_div(m_, ceil_div(m_, std::int64_t{atom == Atom::mma ? 64 : 8}));
    StreamedConfig config{atom, rows <= 16 ? power_of_two_for(rows) : round_up(rows, 16), patch_};
    // cp.async came with mma, and moves no less than a word.
    const PatchLayout largest(problem_, prologue_.inputs()[0], patch_);
    if (target_.matrix.mma && largest.line_bytes() >= 4)
      config.copied_bytes = largest.lines() * largest.line_bytes();
    const std::int64_t fewest_strips = patch_.n == 1 ? 2 : 1;
    for (config.strips = fewest_strips; config.strips <= 2 * fewest_strips; config.strips *= 2) {
      // Where even the narrowest warp tile needs more registers, half as many warps have twice.
      const std::int64_t share = ceil_div(data_registers(config), most_data_registers);
      if (share > 2) break;
      const std::int64_t most_warps = most_streaming_warps / share;
      for (config.warps_k = 1; config.warps_k <= most_warps; config.warps_k *= 2) {
        for (config.warps_n = 1; config.warps_n * config.warps_k <= most_warps; ++config.warps_n) {
          config.resident_blocks = most_warps / (config.warps_n * config.warps_k);
          if (is_sensible(config)) all.push_back(with_best_split(config));
        }
      }
    }
  }

  bool is_sensible(const StreamedConfig& config) const {
    const bool fills_waves = config.threads() % target_.wave_size == 0;
    // The epilogue's swizzle needs it.
    const bool has_whole_lines = config.tile_n() == 16 || config.tile_n() % 32 == 0;
    const bool is_smallest = config.threads() <= 64;
    return fills_waves && has_whole_lines && config.threads() >= 64 &&
           (is_smallest || (config.tile_n() - config.warp_n() < n_ && config.step_k() < 2 * k_)) &&
           config.shared_bytes(problem_.dtype()) <= static_cast<std::int64_t>(target_.shared_bytes);
  }

  StreamedConfig with_best_split(const StreamedConfig& config) const {
    StreamedConfig best = with_split(config, 1);
    for (const std::int64_t count : splits(config)) {
      if (count == 1) continue;
      const StreamedConfig split = with_split(config, count);
      if (split.cycles < best.cycles) best = split;
      if (split.work_tiles >= target_.multiprocessors * config.resident_blocks) break;
    }
    return best;
  }

  double cycles_of(const StreamedConfig& config) const {
    const auto real = [](std::int64_t count) { return static_cast<double>(count); };
    const double rows = real(config.tile_m);
    const double bytes = prologue_.bytes() / real(batch_ * n_) / real(k_);
    const double steps =
        real(ceil_div(std::min(k_, config.k_tiles_per_split * config.tile_k()), config.step_k()));
    const double weights = steps * real(config.step_k() * config.tile_n());
    const bool is_mma = config.atom == Atom::mma;
    const double instructions = prologue_.instructions(is_mma) +
                                5 * real(patch_loads_) / real(patch_.n * patch_.k) +
                                (is_mma ? std::max(rows, 8.0) / 24 : rows * 1.25);
    const double issuing = instructions / 100;
    const double moving =
        (bytes + rows * real(bytes_per_element(problem_.dtype())) / real(config.tile_n())) / 30;
    const std::int64_t blocks = ceil_div(config.work_tiles, target_.multiprocessors);
    const std::int64_t resident = std::min(
        {blocks, config.resident_blocks,
         static_cast<std::int64_t>(target_.shared_bytes) / config.shared_bytes(problem_.dtype())});
    const double waves = real(ceil_div(blocks, std::max<std::int64_t>(resident, 1)));
    const double busy = real(blocks) * weights * std::max(issuing, moving);
    const double waiting = waves * steps / real(config.ahead) * 1500;
    const double memory = prologue_.bytes() / (13 * real(target_.multiprocessors));
    return std::cbrt(std::pow(busy, 3) + std::pow(waiting, 3) + std::pow(memory, 3)) +
           waves * 2000 + (config.split_k > 1 ? 4000 : 0);
  }

  const StreamedProblem& problem_;
  const Prologue& prologue_;
  const Target& target_;
  std::int64_t batch_, m_, n_, k_;
  PatchShape patch_;
  /// Of all the inputs.
  std::int64_t patch_registers_ = 0;
  std::int64_t patch_loads_ = 0;
};

}  // namespace

std::string StreamedConfig::name() const {
  return fmt::format("{} {}x{}x{}", name_of(atom), warp_n(), warps_n, warps_k);
}

std::int64_t StreamedConfig::stage_bytes(DType dtype) const {
  const std::int64_t part = patch.k * bytes_per_element(dtype);
  return tile_m * tile_k() / patch.k * (part > 16 ? part + 16 : part);
}

std::int64_t StreamedConfig::shared_bytes(DType dtype) const {
  const std::int64_t ring = (ahead + 1) * threads() * strips * copied_bytes;
  return std::max(2 * stage_bytes(dtype) + ring,
                  warps_k * tile_m * tile_n() * bytes_per_element(DType::float32));
}

std::optional<double> streamed_cycles(const StreamedProblem& problem, const Prologue& prologue,
                                      const Target& target) {
  const std::vector<StreamedConfig> configs = StreamedPlanner(problem, prologue, target).configs();
  if (configs.empty()) return std::nullopt;
  // The host decides as the GPU that it stands in for would.
  return std::ranges::min(configs, {}, &StreamedConfig::cycles).cycles;
}

StreamedConfig choose_streamed_config(const StreamedProblem& problem, const Prologue& prologue,
                                      const Planning& planning) {
  const StreamedPlanner planner(problem, prologue, planning.target);
  const std::vector<StreamedConfig> configs = planner.configs();
  std::vector<std::string> options;
  options.reserve(configs.size());
  for (const StreamedConfig& config : configs) options.push_back(config.name());
  const StreamedConfig& config = configs[planning.tunables.choose("streamed.tile", options, 0)];
  const std::int64_t split_k =
      planning.tunables.choose("streamed.shares", config.split_k, planner.splits(config));
  return split_k == config.split_k ? config : planner.with_split(config, split_k);
}

}  // namespace kiln::contraction
