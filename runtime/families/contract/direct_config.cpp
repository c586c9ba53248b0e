#include "runtime/families/contract/direct_config.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/grouped_shape.h"

namespace kiln::contraction {
namespace {

// The bounds of the options. Stored tunings name options, so these do not follow the target's row.

/// The direct kernel is an option while m or n is no larger, and for the phases of a stride.
constexpr std::int64_t most_direct_side = 16;
/// A thread holds a row of taps, and a run's accumulators, in registers.
constexpr std::int64_t most_taps = 9;
constexpr std::int64_t most_run = 8;
/// In elements. It bounds the dilation too, and with both the span that a thread unrolls.
constexpr std::int64_t most_window_stride = 4;

// The direct kernel has no cost. These are rules of thumb for an H100.

/// Tiles are nearly empty while m or n is no larger.
constexpr std::int64_t thin_side = 4;
/// The same for a group's channels, where tiles would not have the matrix cores.
constexpr std::int64_t most_direct_group = 8;
/// The longest k that a thread should walk with uncoalesced loads: in one product, and in a batch.
constexpr std::int64_t most_direct_k = 16;
constexpr std::int64_t most_batched_direct_k = 128;
/// In rows of taps. A k that is no longer is unrolled whole, and another by the second figure.
constexpr std::int64_t most_unrolled_k = 5;
constexpr std::int64_t direct_unroll = 4;
/// In products: the shortest k that is split, and the shortest split.
constexpr std::int64_t least_k_to_split = 256;
constexpr std::int64_t least_k_per_split = 32;
/// Split-K aims at this many partial sums: about 8 for each thread that an H100 holds.
constexpr std::int64_t wanted_partial_sums = 1 << 21;
constexpr std::int64_t wanted_sliding_partial_sums = 3 << 19;

SlidingWindow find_sliding_window(const Gemm& gemm) {
  const std::size_t tap = gemm.shape.size() - 1;
  if (gemm.k.begin == gemm.k.end || gemm.shape[tap] > most_taps) return {};
  for (const View& coordinate : gemm.operands[0].coordinates) {
    const Dims& steps = coordinate.strides;
    for (std::size_t axis = 0; axis < gemm.kept; ++axis) {
      if (std::min(steps[axis], steps[tap]) > 0 &&
          std::max(steps[axis], steps[tap]) <= most_window_stride &&
          !gemm.addressing(1).moves_along(axis))
        return {axis, gemm.shape[tap], steps[axis], steps[tap]};
    }
  }
  return {};
}

bool slides(const Gemm& gemm) { return find_sliding_window(gemm).taps > 1; }

void swap_axes(Gemm& gemm, std::size_t a, std::size_t b) {
  std::swap(gemm.shape[a], gemm.shape[b]);
  for (View* view : gemm.views()) std::swap(view->strides[a], view->strides[b]);
}

/// In a filter's gradient, the last axis of k is a row of the image, along which the filter's own
/// taps slide. Cut into short pieces, it is a window's taps, and those are its positions.
void cut_long_window(Gemm& gemm) {
  if (gemm.k.begin == gemm.k.end || gemm.shape.back() <= most_taps) return;
  std::int64_t piece = most_run;
  while (gemm.shape.back() % piece != 0) --piece;
  Gemm cut = gemm;
  cut.shape.back() /= piece;
  cut.shape.push_back(piece);
  ++cut.k.end;
  for (View* view : cut.views()) {
    view->strides.push_back(view->strides.back());
    view->strides[view->strides.size() - 2] *= piece;
  }
  if (!slides(cut)) return;
  // A thread then goes down the image, where another has just read the same pixels for a lower tap.
  // Where pixels are adjacent, adjacent threads take adjacent pieces instead.
  const std::size_t pieces = cut.shape.size() - 2;
  if (pieces > cut.kept && cut.addressing(0).data().strides.back() != 1)
    swap_axes(cut, pieces - 1, pieces);
  gemm = std::move(cut);
}

/// In a group's sum the channels come after the taps, and the kernel wants its window's taps last.
void put_taps_last(Gemm& gemm) {
  if (gemm.k.end < gemm.k.begin + 2 || slides(gemm)) return;
  Gemm swapped = gemm;
  swap_axes(swapped, gemm.k.end - 2, gemm.k.end - 1);
  if (slides(swapped)) gemm = std::move(swapped);
}

/// Orders the outputs' axes as they are in A's memory. Those that A does not move along come first,
/// except in a batch: there they come last or next to last, so that adjacent threads share A.
void order_outputs(Gemm& gemm) {
  // The phases of a stride do not move A either, but their outputs interleave.
  const Dims strides =
      gemm.operands[1].ragged ? gemm.outputs[0].strides : gemm.addressing(0).data().strides;
  const bool is_batch = gemm.size(gemm.batch) > 1;
  const auto distance = [&](std::size_t axis) -> std::int64_t {
    if (strides[axis] != 0) return 2 * std::abs(strides[axis]);
    return !is_batch ? INT64_MAX : gemm.outputs[0].strides[axis] == 1 ? 0 : 3;
  };
  std::vector<std::size_t> order(gemm.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(std::span(order).first(gemm.kept), std::greater(), distance);
  reorder_axes(gemm.shape, gemm.views(), order);
}

/// In the direct kernel's order, with this operand as A.
Gemm with_first(Gemm gemm, std::size_t operand) {
  if (operand == 1) std::swap(gemm.operands[0], gemm.operands[1]);
  order_outputs(gemm);
  cut_long_window(gemm);
  put_taps_last(gemm);
  return gemm;
}

/// Whether the larger operand has matrices of many rows that lie along k, and are no windows. A
/// tile reads those well, and a thread for each row does not.
bool has_many_rows_along_k(const Gemm& gemm) {
  constexpr std::int64_t least_rows = 64;
  const std::size_t larger = gemm.larger_operand();
  const Addressing operand = gemm.addressing(larger);
  const std::vector<StepRun> k = operand.runs(gemm.k);
  return gemm.size(gemm.mn(larger)) >= least_rows && k[0].step[0] == 1 &&
         std::abs(operand.runs(gemm.mn(larger))[0].step[0]) >= gemm.size(gemm.k);
}

/// Whether it is a convolution in narrow groups, or a gradient of one, with a window to slide.
bool prefers_direct_groups(const Gemm& gemm) {
  const std::optional<GroupedShape> shape = grouped_shape_of(gemm);
  if (!shape || !shape->groups.number) return false;
  // With a stride, the windows of a filter's gradient have fewer pixels in common.
  const bool shares_little = shape->is_filter_gradient && shape->across.stride > 1;
  const std::int64_t most = is_half(gemm.dtype()) || shares_little ? thin_side : most_direct_group;
  return std::max(shape->inputs.extent, shape->outputs.extent) <= most && allows_direct(gemm) &&
         slides(in_direct_order(gemm));
}

}  // namespace

bool allows_direct(const Gemm& gemm) {
  return std::min(gemm.size(gemm.m), gemm.size(gemm.n)) <= most_direct_side ||
         std::ranges::any_of(gemm.operands, &GemmOperand::ragged);
}

bool prefers_direct(const Gemm& gemm) {
  if (prefers_direct_groups(gemm)) return true;
  if (std::min(gemm.size(gemm.m), gemm.size(gemm.n)) > thin_side) return false;
  if (gemm.size(gemm.batch) == 1) return gemm.size(gemm.k) <= most_direct_k;
  const bool is_coalesced =
      gemm.addressing(gemm.larger_operand()).data().strides[gemm.batch.end - 1] == 1;
  return is_coalesced ||
         gemm.size(gemm.k) <= (has_many_rows_along_k(gemm) ? most_direct_k : most_batched_direct_k);
}

Gemm in_direct_order(Gemm gemm) {
  if (gemm.operands[0].ragged || gemm.operands[1].ragged) {
    const std::size_t image = gemm.operands[0].ragged ? 1 : 0;
    return with_first(std::move(gemm), image);
  }
  Gemm larger = with_first(gemm, gemm.larger_operand());
  Gemm smaller = with_first(gemm, 1 - gemm.larger_operand());
  return slides(smaller) && !slides(larger) ? smaller : larger;
}

DirectConfig choose_direct_config(const Gemm& gemm, const Planning& planning) {
  DirectConfig config{find_sliding_window(gemm)};
  const bool has_window = config.window.taps > 1;
  config.k = {gemm.kept, gemm.shape.size() - (has_window ? 1 : 0)};
  const std::int64_t k = gemm.size(config.k);
  config.unroll = k <= most_unrolled_k ? k : has_window ? 1 : direct_unroll;

  const std::int64_t products = k * config.window.taps;
  const std::int64_t wanted = has_window ? wanted_sliding_partial_sums : wanted_partial_sums;
  const std::int64_t usual = products < least_k_to_split
                                 ? 1
                                 : std::clamp<std::int64_t>(wanted / gemm.output_elements(), 1,
                                                            products / least_k_per_split);
  const std::int64_t split_k = planning.tunables.choose(
      "contract.shares", usual, {ceil_div(usual, 4), std::min(usual * 2, k)});
  config.k_per_split = round_up(ceil_div(k, split_k), config.unroll);
  config.split_k = ceil_div(k, config.k_per_split);
  config.interleaved = config.split_k > 1 && gemm.addressing(0).data().strides.back() == 1;

  Dims runs = {1};
  for (std::int64_t run = 2; has_window && run <= most_run; ++run) {
    if (gemm.shape[config.window.axis] % run == 0) runs.push_back(run);
  }
  config.run = planning.tunables.choose("contract.run", runs.back(), runs);
  return config;
}

}  // namespace kiln::contraction
