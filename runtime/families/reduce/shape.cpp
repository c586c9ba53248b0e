#include "runtime/families/reduce/shape.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/space.h"

namespace kiln {
namespace {

/// A row with fewer packs would spend too much of its time on ragged ends. Fitted on an H100.
constexpr std::int64_t least_ragged_row_packs = 16;
/// What the merge of a split row counts an accumulator as: their typical size, in bytes.
constexpr std::int64_t merged_element_bytes = 8;
/// From this many adjacent rows on, partial accumulators lie side by side too. Fitted on an H100.
constexpr std::int64_t least_rows_merged_across = 8;

/// Strips are for rows of many runs, which are either shorter than a line of DRAM, or not much
/// longer and not made of whole packs, or of whole sectors if they are written. Whole runs must end
/// with a whole band within a few bands. Fitted on an H100.
constexpr std::int64_t least_strip_runs = 256;
constexpr std::int64_t memory_line_bytes = 64;
constexpr std::int64_t longest_strip_run_bytes = 128;
constexpr std::int64_t most_unit_bands = 32;
/// An input whose elements each serve this many of a row's costs little traffic.
constexpr std::int64_t least_cached_repeats = 8;

bool counts_positions(const ReduceProblem& problem) {
  return std::ranges::any_of(problem.expression.terms, [](const Expression::Term& term) {
    return term.functor.name.starts_with("Arg");
  });
}

/// The operand whose layout the kernel follows: an output that has an element at each index, since
/// scattered stores cost most; else the largest input.
Load leading_operand(const ReduceProblem& problem) {
  const auto merit = [&](const View& view, bool is_output) {
    return std::tuple(!problem.is_per_row(view) && !view.is_iota(), !problem.is_per_row(view),
                      distinct_elements(problem.shape, view), is_output);
  };
  const View output =
      std::ranges::max(problem.outputs, {}, [&](const View& view) { return merit(view, true); });
  if (problem.inputs.empty()) return {{output}};
  const Load input = std::ranges::max(
      problem.inputs, {}, [&](const Load& load) { return merit(load.likeness(), false); });
  return merit(input.likeness(), false) > merit(output, true) ? input : Load{{output}};
}

/// Among the operands that the kernel moves in packs.
std::int64_t widest_moved_bytes(const ReduceProblem& problem) {
  std::int64_t widest = 1;
  for (const View& view : problem.outputs) {
    if (!problem.is_per_row(view)) widest = std::max(widest, bytes_per_element(view.dtype));
  }
  for (const Load& input : problem.inputs) {
    if (is_streamed(problem, input.likeness()))
      widest = std::max(widest, bytes_per_element(input.view().dtype));
  }
  return widest;
}

std::int64_t streamed_bytes(const ReduceProblem& problem) {
  std::int64_t bytes = 0;
  for (const Load& input : problem.inputs) {
    if (is_streamed(problem, input.likeness())) bytes += bytes_per_element(input.view().dtype);
  }
  return bytes;
}

/// A whole pack, unless a thread would then have too many bytes of accumulators.
std::int64_t strip_band(const ReduceProblem& problem) {
  constexpr std::int64_t most_accumulated_bytes = 32;
  std::int64_t accumulated = 4;
  for (const Expression::Term& term : problem.expression.terms) {
    if (term.kind != Expression::Term::Kind::reduce) continue;
    const DType dtype = problem.expression.terms[term.operands[0]].dtype;
    accumulated = std::max(accumulated, bytes_per_element(dtype));
  }
  return std::min(static_cast<std::int64_t>(widest_access) / widest_moved_bytes(problem),
                  most_accumulated_bytes / accumulated);
}

}  // namespace

void put_reduced_axes_last(ReduceProblem& problem) {
  View leader = leading_operand(problem).likeness();
  std::vector<View*> views = problem.views();
  views.push_back(&leader);
  // An argmax counts along the axes as the caller sees them, so those keep order and direction.
  const bool keeps_order = counts_positions(problem);
  std::vector<std::size_t> order;
  std::vector<std::size_t> reduced;
  for (std::size_t axis = 0; axis < problem.shape.size(); ++axis) {
    if (problem.shape[axis] == 1) continue;
    const bool is_reduced = std::ranges::count(problem.axes, axis) > 0;
    (is_reduced ? reduced : order).push_back(axis);
    if (leader.strides[axis] < 0 && !(is_reduced && keeps_order))
      flip_axis(problem.shape, views, axis);
  }
  const auto stride = [&](std::size_t axis) {
    return leader.strides[axis] == 0 ? INT64_MAX : leader.strides[axis];
  };
  std::ranges::stable_sort(order, std::greater(), stride);
  if (!keeps_order) std::ranges::stable_sort(reduced, std::greater(), stride);
  problem.axes = axes_from(order.size(), order.size() + reduced.size());
  order.insert(order.end(), reduced.begin(), reduced.end());
  reorder_axes(problem.shape, views, order);
}

ReduceProblem in_strips(ReduceProblem problem) {
  const std::size_t kept = problem.kept_rank();
  const std::size_t rank = problem.shape.size();
  if (kept == 0 || problem.axes.size() < 2) return problem;
  const Dims strides = leading_operand(problem).likeness().strides;
  const Run rows = runs_of(problem.shape, strides, 0, kept)[0];
  const std::vector<Run> inner = runs_of(problem.shape, strides, kept, rank);
  const Run& run = inner[0];
  std::int64_t runs = 1;
  for (const Run& outer : std::span(inner).subspan(1)) runs *= outer.extent;
  const std::int64_t bytes = run.extent * widest_moved_bytes(problem);
  const bool writes_runs = !std::ranges::all_of(
      problem.outputs, [&](const View& view) { return problem.is_per_row(view); });
  const std::int64_t whole = writes_runs ? memory_sector_bytes : std::int64_t{widest_access};
  const bool is_short =
      bytes < memory_line_bytes || (bytes < longest_strip_run_bytes && bytes % whole != 0);
  if (run.stride != 1 || rows.stride != run.extent || !is_short || runs < least_strip_runs ||
      counts_positions(problem) || !std::ranges::all_of(problem.inputs, &Load::is_plain))
    return problem;

  ReduceProblem strips = problem;
  std::vector<std::size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + static_cast<std::ptrdiff_t>(kept),
              order.begin() + static_cast<std::ptrdiff_t>(run.begin), order.end());
  reorder_axes(strips.shape, strips.views(), order);
  strips.axes = axes_from(kept + rank - run.begin, rank);
  strips.run = run.extent;
  const std::int64_t band = strip_band(strips);
  const std::int64_t unit = std::lcm(run.extent, band);
  return rows.extent * run.extent % unit == 0 && unit <= most_unit_bands * band ? strips : problem;
}

bool is_streamed(const ReduceProblem& problem, const View& view) {
  const auto kept = std::span(view.strides).first(problem.kept_rank());
  std::int64_t repeats = 1;
  for (std::size_t axis = kept.size(); axis < problem.shape.size(); ++axis)
    repeats *= view.strides[axis] == 0 ? problem.shape[axis] : 1;
  return !problem.is_per_row(view) && !view.is_iota() && repeats < least_cached_repeats &&
         (kept.empty() || std::ranges::count(kept, 0) < std::ssize(kept));
}

ReduceShape reduce_shape_of(const ReduceProblem& problem, std::size_t sweeps) {
  const std::size_t kept = problem.kept_rank();
  const Load leader = leading_operand(problem);
  const Dims strides = leader.likeness().strides;
  const std::vector<Run> rows = runs_of(problem.shape, strides, 0, kept);
  const std::vector<Run> inner = runs_of(problem.shape, strides, kept, problem.shape.size());
  const std::int64_t row_count = element_count(
      {problem.shape.begin(), problem.shape.begin() + static_cast<std::ptrdiff_t>(kept)});
  ReduceShape shape{
      .rows = row_count,
      .length = element_count(problem.shape) / row_count,
      .element_bytes = std::max<std::int64_t>(streamed_bytes(problem), 1),
      .several_sweeps = sweeps > 1,
      .computes_in_float64 =
          std::ranges::count(problem.expression.terms, DType::float64, &ScalarTerm::dtype) > 0};

  if (problem.run > 1) {
    shape.adjacent_rows = rows[0].extent;
    shape.run = problem.run;
    shape.strip_band = strip_band(problem);
    return shape;
  }

  const std::int64_t widest = widest_moved_bytes(problem);
  // Rows whose own runs are shorter than a sector share their sectors, as adjacent rows do.
  const bool short_runs = inner.size() > 1 && inner[0].extent * widest < memory_sector_bytes &&
                          rows[0].stride == inner[0].extent * inner[0].stride;
  if (row_count > 1 && rows[0].stride != 0 &&
      (rows[0].stride < std::abs(inner[0].stride) || short_runs)) {
    shape.adjacent_rows = rows[0].extent;
    shape.allows_bands =
        widest <= 2 && rows[0].stride == 1 && std::ranges::all_of(problem.inputs, &Load::is_plain);
  } else if (inner[0].stride == 1) {
    shape.width = static_cast<std::int64_t>(widest_access) / widest;
    // Packs may leave ragged ends only in a row that is one long run.
    const auto fits = [&] {
      return inner[0].extent % shape.width == 0 ||
             (inner.size() == 1 && shape.length >= least_ragged_row_packs * shape.width);
    };
    while (!fits()) shape.width /= 2;
  }
  if (inner.size() == 1 && rows.size() == 1 && row_count > 1 && shape.length >= 2 * shape.width) {
    // No skew aligns gathered or joined rows, so with those it suits any dense operand instead.
    shape.skew = (leader.is_plain() ? rows[0].stride : shape.length) % shape.width;
  }
  return shape;
}

ReduceShape merge_shape_of(const ReduceShape& split, std::int64_t segments) {
  const bool across = split.run == 1 && split.adjacent_rows >= least_rows_merged_across;
  return {.rows = split.rows / split.run,
          .length = segments,
          .adjacent_rows = across ? split.rows : 0,
          .element_bytes = merged_element_bytes};
}

}  // namespace kiln
