// The rules for kernel_templates/kiln/map.h. Every figure in them was fitted on an H100.

#include "runtime/families/map/configs.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/map/resampled_load.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

constexpr std::int64_t map_block_threads = 256;
/// What a thread needs in flight to cover the memory's latency. More is slightly slower.
constexpr std::int64_t map_bytes_in_flight = 16;
constexpr std::int64_t most_map_packs = 8;
/// A row this long has few packs that span two gathered indices, or two joined pieces.
constexpr std::int64_t long_gathered_row_packs = 64;
constexpr std::int64_t long_joined_row_packs = 32;

/// Where each element has an address of its own, adjacent threads should have adjacent elements. So
/// a pack is narrowed until it mostly has one index, or lies in one piece.
std::int64_t narrow_for_load(const Load& load, const Dims& shape, std::int64_t width) {
  if (load.kind == Load::Kind::resampled) return ResampledLoad(load, shape).narrow(width);
  if (load.kind == Load::Kind::gathered) {
    const std::vector<Run> indices = runs_of(shape, load.views[1].strides);
    const auto mostly_repeats = [&] {
      return indices[0].stride == 0 && (packs_stay_in_rows(indices, width) ||
                                        indices[0].extent >= long_gathered_row_packs * width);
    };
    while (width > 1 && !mostly_repeats()) width /= 2;
  } else if (load.kind == Load::Kind::joined) {
    const std::vector<Run> positions = runs_of(shape, load.views[0].strides);
    if (positions[0].extent >= long_joined_row_packs * width) return width;
    while (!packs_stay_in_rows(positions, width) ||
           std::ranges::any_of(load.ends, [&](std::int64_t end) { return end % width != 0; }))
      width /= 2;
  }
  return width;
}

/// Enough packs to a thread that its loads cover the memory's latency.
std::int64_t map_pack_count(const MapProblem& problem, std::int64_t width,
                            const Planning& planning) {
  // A small problem needs all the threads that it can get. A dynamic kernel is for any size.
  if (planning.exact && element_count(problem.shape) < resident_threads(planning.target) * width)
    return 1;
  std::int64_t bytes = 0;
  for (const Load& load : problem.inputs) {
    const bool streams = !load.is_plain() || std::ranges::count(load.view().strides, 0) == 0;
    const std::int64_t taps =
        load.kind == Load::Kind::resampled ? ResampledLoad(load, problem.shape).taps() : 1;
    if (streams && !load.view().is_iota())
      bytes += taps * width * bytes_per_element(load.view().dtype);
  }
  // With no loads, a thread stores twice as much, to spread the cost of starting it.
  if (bytes == 0) bytes = ceil_div(width * bytes_per_element(problem.outputs[0].dtype), 2);
  // A gathered pack waits for its index first, which doubles the latency.
  const bool gathers = std::ranges::any_of(problem.inputs, [&](const Load& load) {
    return load.kind == Load::Kind::gathered &&
           access_for(load.views[1], runs_of(problem.shape, load.views[1].strides), width) ==
               "repeated";
  });
  return std::min(ceil_div((gathers ? 2 : 1) * map_bytes_in_flight, bytes), most_map_packs);
}

}  // namespace

std::int64_t map_pack_width(const MapProblem& problem) {
  std::int64_t widest = 1;
  for (const View& view : problem.outputs) widest = std::max(widest, bytes_per_element(view.dtype));
  for (const Load& load : problem.inputs) {
    const View& view = load.view();
    if (view.is_iota()) continue;
    if (!load.is_plain() || runs_of(problem.shape, view.strides)[0].stride != 0)
      widest = std::max(widest, bytes_per_element(view.dtype));
  }
  std::int64_t width = static_cast<std::int64_t>(widest_access) / widest;
  for (const View& view : problem.outputs) {
    while (!has_aligned_packs(view, runs_of(problem.shape, view.strides), width)) width /= 2;
  }
  for (const Expression::Shift& shift : problem.expression.shifts)
    width = std::gcd(width, std::gcd(shift.stride, element_count(problem.shape)));
  for (const Load& load : problem.inputs) width = narrow_for_load(load, problem.shape, width);
  return width;
}

MapConfig choose_map_config(const MapProblem& problem, const Planning& planning) {
  MapConfig config{.width = map_pack_width(problem)};
  config.threads = planning.tunables.choose("map.threads", map_block_threads, {128, 512});
  config.count = planning.tunables.choose(
      "map.packs", map_pack_count(problem, config.width, planning), {1, 2, 4, 8});
  return config;
}

}  // namespace kiln
