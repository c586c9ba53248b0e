#include "runtime/families/contract/direct_config.h"

#include <algorithm>

#include "runtime/core/layout.h"

namespace kiln::contraction {
namespace {

// The bounds of the options. Stored tunings name options, so these do not follow the target's row.

/// The direct kernel is an option while m or n is no larger.
constexpr std::int64_t most_direct_side = 16;
/// A thread holds a row of taps, and a run's accumulators, in registers.
constexpr std::int64_t most_taps = 9;
constexpr std::int64_t most_run = 8;
/// In elements. It bounds the dilation too, and with both the span that a thread unrolls.
constexpr std::int64_t most_window_stride = 4;

// The direct kernel has no cost. These are rules of thumb for an H100.

/// Tiles are nearly empty while m or n is no larger.
constexpr std::int64_t thin_side = 4;
/// The longest k that a thread should walk with uncoalesced loads: in one product, and in a batch.
constexpr std::int64_t most_direct_k = 16;
constexpr std::int64_t most_batched_direct_k = 128;
/// In rows of taps. A k that is no longer is unrolled whole, and another by the second figure.
constexpr std::int64_t most_unrolled_k = 5;
constexpr std::int64_t direct_unroll = 4;
/// In rows of taps: the shortest k that is split, and the shortest split.
constexpr std::int64_t least_k_to_split = 256;
constexpr std::int64_t least_k_per_split = 32;
/// Split-K aims at this many partial sums: about 8 for each thread that an H100 holds.
constexpr std::int64_t wanted_partial_sums = 1 << 21;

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

}  // namespace

bool allows_direct(const Gemm& gemm) {
  return std::min(gemm.size(gemm.m), gemm.size(gemm.n)) <= most_direct_side;
}

bool prefers_direct(const Gemm& gemm) {
  if (std::min(gemm.size(gemm.m), gemm.size(gemm.n)) > thin_side) return false;
  if (gemm.size(gemm.batch) == 1) return gemm.size(gemm.k) <= most_direct_k;
  const bool is_coalesced =
      gemm.addressing(gemm.larger_operand()).data().strides[gemm.batch.end - 1] == 1;
  return is_coalesced || gemm.size(gemm.k) <= most_batched_direct_k;
}

DirectConfig choose_direct_config(const Gemm& gemm, const Planning& planning) {
  DirectConfig config{find_sliding_window(gemm)};
  const bool slides = config.window.taps > 1;
  config.k = {gemm.kept, gemm.shape.size() - (slides ? 1 : 0)};
  const std::int64_t k = gemm.size(config.k);
  config.unroll = k <= most_unrolled_k ? k : slides ? 1 : direct_unroll;

  const std::int64_t usual =
      k < least_k_to_split ? 1
                           : std::clamp<std::int64_t>(wanted_partial_sums / gemm.output_elements(),
                                                      1, k / least_k_per_split);
  const std::int64_t split_k = planning.tunables.choose(
      "contract.shares", usual, {ceil_div(usual, 4), std::min(usual * 2, k)});
  config.k_per_split = round_up(ceil_div(k, split_k), config.unroll);
  config.split_k = ceil_div(k, config.k_per_split);

  Dims runs = {1};
  for (std::int64_t run = 2; slides && run <= most_run; ++run) {
    if (gemm.shape[config.window.axis] % run == 0) runs.push_back(run);
  }
  config.run = planning.tunables.choose("contract.run", runs.back(), runs);
  return config;
}

}  // namespace kiln::contraction
