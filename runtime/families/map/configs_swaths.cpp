// The rules for kernel_templates/kiln/swaths.h. Every figure in them was fitted on an H100.

#include <algorithm>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/map/configs.h"
#include "runtime/families/map/resampled_load.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

class SwathsRules {
 public:
  SwathsRules(const MapProblem& problem, std::size_t input)
      : problem_(problem),
        load_(problem.inputs[input]),
        resized_(load_, problem.shape),
        config_{.input = input, .width = map_pack_width(problem)},
        by_element_(resized_.is_read_by_element(config_.width)) {}

  std::optional<SwathsConfig> configure(const Planning& planning) {
    if (resized_.cut() == 0 || !find_vertical_axis() || !lines_share_work()) return std::nullopt;
    choose_columns();
    choose_staging();
    // With one tap there is only arithmetic on indices to save, and no sum whose order could
    // change.
    if (!load_.axes[0].sampling.blends() && (!by_element_ || stores_scraps())) return std::nullopt;
    config_.branches_at_edges = is_short_of_instructions() && !stores_scraps();
    choose_lines(planning);
    return config_;
  }

 private:
  static constexpr std::int64_t usual_threads = 128;
  static constexpr std::int64_t staging_threads = 256;
  /// For one element of a line. With more, their offsets and weights do not fit in registers.
  static constexpr std::int64_t most_line_taps = 8;

  const Sampling& down() const { return config_.down.sampling; }
  bool has_narrow_elements() const { return size_of(load_.view().dtype) <= 2; }
  std::int64_t output_size() const { return bytes_per_element(problem_.outputs[0].dtype); }
  bool has_ragged_lines() const {
    return resized_.columns() * output_size() % memory_sector_bytes != 0;
  }
  /// Whether the stores matter most, and many of them fill only part of a sector.
  bool stores_scraps() const {
    return has_ragged_lines() && config_.staged_swaths == 0 && down().outputs > down().inputs &&
           config_.width * output_size() < std::int64_t{widest_access};
  }
  /// If not, it waits for memory.
  bool is_short_of_instructions() const {
    return down().taps() == 4 || (by_element_ && has_narrow_elements());
  }

  /// False unless the axis just outside the lines is one of the load's and no more, or none of
  /// them.
  bool find_vertical_axis() {
    const std::size_t own = resized_.cut() - 1;
    config_.lines = problem_.shape[own];
    // Lines that are not resized are each their own nearest, and still share their columns' taps.
    config_.down = {{Sampling::Mode::nearest, config_.lines, config_.lines},
                    load_.view().strides[own]};
    for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
      const Dims& steps = load_.views[axis + 1].strides;
      if (steps[own] == 0) continue;
      if (config_.axis || steps[own] != 1 || load_.view().strides[own] != 0 ||
          std::ranges::count(steps, 0) + 1 != std::ssize(steps))
        return false;
      config_.axis = axis;
      config_.down = load_.axes[axis];
    }
    return true;
  }

  /// A swath loads every line under it, so none should be skipped. Where elements are wide, the
  /// cache does as well once each line serves only one or two outputs.
  bool lines_share_work() const {
    const std::int64_t most_shrink =
        has_narrow_elements() ? down().taps() : std::min<std::int64_t>(down().taps(), 2);
    return down().inputs <= most_shrink * down().outputs &&
           resized_.taps(config_.axis) <= most_line_taps;
  }

  /// Narrow packs come several to a thread, which then finds each line's weights once for them all.
  void choose_columns() {
    constexpr std::int64_t least_lanes = 32;
    const std::int64_t most_columns = std::min<std::int64_t>(
        has_narrow_elements() ? 8 : 4, most_taps_in_registers / resized_.taps(config_.axis));
    const std::int64_t packs = resized_.columns() / config_.width;
    while (by_element_ && 2 * config_.count * config_.width <= most_columns &&
           2 * config_.count * least_lanes <= packs)
      config_.count *= 2;
    config_.lanes = ceil_div(packs, config_.count);
    if (config_.count > 1 && !has_ragged_lines())
      config_.lanes =
          round_up(config_.lanes, memory_sector_bytes / (config_.width * output_size()));
  }

  /// Stores that fill only part of a sector can take three times as long.
  void choose_staging() {
    const View& output = problem_.outputs[0];
    const std::vector<Run> runs = runs_of(problem_.shape, output.strides);
    const bool is_dense =
        problem_.outputs.size() == 1 && runs.size() == 1 &&
        has_aligned_packs(output, runs, std::int64_t{widest_access} / output_size());
    config_.staged_swaths = is_dense && has_ragged_lines() ? staging_threads / config_.lanes : 0;
    config_.threads = config_.staged_swaths > 0 ? staging_threads : usual_threads;
  }

  /// The input lines under a swath. Memory is fastest with few. But a thread has its taps to find,
  /// and the lines that two swaths share are interpolated twice.
  std::int64_t usual_input_lines() const {
    if (stores_scraps()) return 2 * down().taps();
    if (down().taps() == 4) return by_element_ && has_narrow_elements() ? 32 : 16;
    return by_element_ ? 16 : 8;
  }

  void choose_lines(const Planning& planning) {
    const std::int64_t usual = usual_input_lines();
    const std::int64_t inputs = planning.tunables.choose("map.lines", usual, {4, 8, 16, 32});
    std::int64_t most =
        std::min((inputs - down().taps()) * down().outputs / down().inputs, 2 * inputs);
    // Unless it is tuned, a small problem has shorter swaths, and so more threads.
    const std::int64_t all_lines = element_count(problem_.shape) / resized_.columns();
    if (inputs == usual)
      most = std::min(most, all_lines * config_.lanes / (resident_threads(planning.target) / 2));
    if (config_.staged_swaths > 0) {
      const std::int64_t staged_bytes = is_short_of_instructions() ? 40 << 10 : 24 << 10;
      most = std::min(most,
                      staged_bytes / (config_.staged_swaths * resized_.columns() * output_size()));
    }
    most = std::max<std::int64_t>(most, 1);
    // Swaths are about equally long. If they start in step, a wave that has several does not
    // diverge.
    const std::int64_t period = down().outputs / std::gcd(down().inputs, down().outputs);
    const std::int64_t unit = period <= most ? period : 1;
    config_.swath_lines =
        round_up(ceil_div(config_.lines, ceil_div(config_.lines, most / unit * unit)), unit);
    config_.swaths = ceil_div(config_.lines, config_.swath_lines);
  }

  const MapProblem& problem_;
  const Load& load_;
  ResampledLoad resized_;
  SwathsConfig config_;
  bool by_element_;
};

}  // namespace

std::optional<SwathsConfig> choose_swaths_config(const MapProblem& problem,
                                                 const Planning& planning) {
  const auto is_resized = [](const Load& load) {
    return load.kind == Load::Kind::resampled && !load.axes[0].sampling.pads() &&
           !load.axes[0].sampling.adjoint;
  };
  const auto load = std::ranges::find_if(problem.inputs, is_resized);
  if (load == problem.inputs.end() || !problem.expression.shifts.empty()) return std::nullopt;
  return SwathsRules(problem, static_cast<std::size_t>(load - problem.inputs.begin()))
      .configure(planning);
}

}  // namespace kiln
