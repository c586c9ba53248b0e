#include "runtime/families/reduce/outer.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/families/occupancy.h"
#include "runtime/families/reduce/sweeps.h"
#include "runtime/families/space.h"

namespace kiln {
namespace {

/// One thread sums a whole row, so a longer one would lose accuracy.
constexpr std::int64_t longest_outer_row = 128;

// Fitted on an H100.

constexpr std::int64_t outer_block_threads = 128;
/// An input whose elements each serve this many rows comes from the cache.
constexpr std::int64_t least_outer_repeats = 8;
constexpr std::int64_t least_outer_rows = 1 << 16;
constexpr std::int64_t least_outer_band = 4;
constexpr std::int64_t most_outer_band = 16;

/// The kept axis that bands should run down: the longest along which no input moves that differs
/// from one thread to the next.
std::optional<std::size_t> band_axis(const ReduceProblem& problem, std::size_t across) {
  std::optional<std::size_t> best;
  for (std::size_t axis = 0; axis < problem.kept_rank(); ++axis) {
    const auto is_shared = [&](const Load& load) {
      const View& view = load.view();
      return problem.is_per_row(view) || view.strides[across] == 0 || view.strides[axis] == 0;
    };
    if (axis != across && problem.shape[axis] >= least_outer_repeats &&
        std::ranges::all_of(problem.inputs, is_shared) &&
        (!best || problem.shape[axis] > problem.shape[*best]))
      best = axis;
  }
  return best;
}

/// The widest pack that divides a row, if every input's rows are contiguous, and else 1.
std::int64_t outer_width(const ReduceProblem& problem) {
  std::int64_t width = widest_access;
  for (const Load& load : problem.inputs) {
    const View& view = load.view();
    if (problem.is_per_row(view)) continue;
    const Run row =
        runs_of(problem.shape, view.strides, problem.kept_rank(), problem.shape.size())[0];
    width = row.stride == 1 ? std::gcd(width, std::gcd(row.extent, widest_pack(view.dtype))) : 1;
  }
  return width;
}

}  // namespace

std::optional<OuterReduce> choose_outer_reduce(ReduceProblem problem, const Planning& planning) {
  const std::size_t kept = problem.kept_rank();
  const std::int64_t size = element_count(problem.shape);
  const std::int64_t rows = element_count(
      {problem.shape.begin(), problem.shape.begin() + static_cast<std::ptrdiff_t>(kept)});
  const auto is_per_row = [&](const View& view) { return problem.is_per_row(view); };
  const auto is_cached = [&](const Load& load) {
    return load.is_plain() && !load.view().is_iota() &&
           (is_per_row(load.view()) ||
            distinct_elements(problem.shape, load.view()) * least_outer_repeats <= size);
  };
  if (kept < 2 || rows < least_outer_rows || size / rows > longest_outer_row ||
      ReduceSweeps(problem).count > 1 || !std::ranges::all_of(problem.outputs, is_per_row) ||
      !std::ranges::all_of(problem.inputs, is_cached) ||
      std::ranges::all_of(problem.inputs, is_per_row, &Load::view))
    return std::nullopt;
  const std::vector<std::size_t> written = axes_by_stride(problem.shape, problem.outputs[0]);
  const std::optional<std::size_t> down =
      written.empty() ? std::nullopt : band_axis(problem, written[0]);
  if (!down) return std::nullopt;

  std::vector<std::size_t> order(problem.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(std::span(order).first(kept), {}, [&](std::size_t axis) {
    return axis == written[0] ? 2 : axis == *down ? 1 : 0;
  });
  reorder_axes(problem.shape, problem.views(), order);

  const std::int64_t extent = problem.shape[kept - 2];
  Dims bands = {2, 4, 8, 16};
  std::erase_if(bands, [&](std::int64_t band) { return band > extent; });
  const std::int64_t plenty = power_of_two_above(ceil_div(rows, resident_threads(planning.target)));
  const std::int64_t band = planning.tunables.choose(
      "reduce.packs", std::clamp(plenty, least_outer_band, std::min(bands.back(), most_outer_band)),
      bands);
  const std::int64_t threads = rows / extent * ceil_div(extent, band);
  const ReduceShape shape{.rows = rows, .length = size / rows, .width = outer_width(problem)};
  return OuterReduce{
      std::move(problem),
      shape,
      {.threads = outer_block_threads,
       .band = band,
       .is_outer = true,
       .geometry = linear_geometry(ceil_div(threads, outer_block_threads), outer_block_threads)}};
}

}  // namespace kiln
