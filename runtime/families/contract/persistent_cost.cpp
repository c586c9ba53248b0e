#include "runtime/families/contract/persistent_cost.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/tma_layout.h"

namespace kiln::contraction {
namespace {

// The terms are in cycles of 1.755 GHz, and are fitted on an H100 SXM: see docs/persistent.md. A
// line is 128 bytes of a k tile, and an element one result.

/// Of each k tile: the producer's turn, and the time from a stage's release until it is full again.
constexpr double k_tile_cycles = 131;
constexpr double refill_cycles = 880;
/// What TMA takes on top, for a line of windows, and for one that starts halfway into a cache
/// line or anywhere else in it.
constexpr double im2col_line_cycles = 1.72;
constexpr double half_aligned_line_cycles = 2.51;
constexpr double unaligned_line_cycles = 3.32;
/// All blocks ask for the same unaligned lines of B. If it is this small, those take twice as long.
constexpr double contended_bytes = 23500;
/// Of cp.async: for a k tile, for a line, on top for an MN-major one, and to locate it once.
constexpr double copy_cycles = 92;
constexpr double copied_line_cycles = 2.62;
constexpr double mn_major_copied_line_cycles = 1.01;
constexpr double located_line_cycles = 3.1;
/// Blocks that read the same lines of B at once are served together. So many are, with no cluster
/// and with one along m. Other clusters place the blocks so that none are.
constexpr double coalesced_blocks = 3.33;
constexpr double coalesced_blocks_in_cluster = 1.44;
/// A cluster of more than two blocks reads L2 so much more slowly.
constexpr double large_cluster_factor = 1.79;
/// Moving a line takes power, which lowers the clock.
constexpr double line_power_cycles = 0.063;
/// float8's sums are promoted: a row of the tile at once, in halves, or with no other warpgroup to
/// multiply meanwhile. From products of 8192 cubed.
constexpr double promotion_factor = 1.14;
constexpr double halved_promotion_factor = 1.22;
constexpr double lone_promotion_factor = 1.6;

/// Of the epilogue: for a subtile, and for an element, for each of its instructions, on top if it
/// is staged, and on top for a PerElement input.
constexpr double subtile_cycles = 299;
constexpr double element_cycles = 0.0455;
constexpr double instruction_cycles = 0.0115;
constexpr double staged_element_cycles = 0.174;
constexpr double loaded_element_cycles = 0.122;
/// In ping-pong it has half the threads, and this much of what is overlapped still shows.
constexpr double lone_epilogue_factor = 1.26;
constexpr double unhidden_fraction = 0.232;
/// Of adding up a cluster's sums: once, for an element, and for 64 columns from one block.
constexpr double cluster_sum_cycles = 1050;
constexpr double published_element_cycles = 0.161;
constexpr double gathered_subtile_cycles = 238;

/// Of the whole card.
constexpr double launch_cycles = 3960;
constexpr double multicast_launch_cycles = 621;
constexpr double memory_bytes_per_cycle = 1850;
constexpr double split_k_launch_cycles = 2540;
constexpr double partial_sums_per_cycle = 365;

constexpr double real(std::int64_t value) { return static_cast<double>(value); }

/// A maximum in which the smaller times still count for something, since overlap is never perfect.
double slowest(std::initializer_list<double> times) {
  double squares = 0;
  for (const double time : times) squares += time * time;
  return std::sqrt(squares);
}

class Estimate {
 public:
  Estimate(const PersistentConfig& config, const PersistentShape& shape, const Target& target)
      : config_(config),
        shape_(shape),
        target_(target),
        resident_(resident_clusters(config.cluster, target)),
        waves_(real(ceil_div(config.work_tiles, resident_))) {}

  double cycles() const {
    const double products = real(ceil_div(config_.k_tiles_per_split, config_.cluster.k)) *
                                shape_.fraction_of_k(waves_) * k_tile() +
                            located_line_cycles * (copied_lines(0) + copied_lines(1));
    double tiles = waves_ * (products + epilogue());
    if (config_.ping_pong) {
      const double lone = lone_epilogue_factor * epilogue();
      const double turn =
          std::max(products, (products + lone) / 2) + unhidden_fraction * std::min(products, lone);
      tiles = (waves_ - 1) * turn + products + lone;
    }
    if (config_.cluster.m * config_.cluster.n > 1) tiles += multicast_launch_cycles;

    const double results = real(shape_.batch) * real(shape_.m) * real(shape_.n);
    const double bytes = real(shape_.operands[0].bytes + shape_.operands[1].bytes) +
                         (is_split() ? 0 : results * shape_.result_bytes);
    const double reduction = is_split() ? split_k_launch_cycles + real(config_.split_k) * results /
                                                                      partial_sums_per_cycle
                                        : 0;
    // The memory has nothing left to do while a cluster adds up its last sums.
    const double tail = config_.cluster.k > 1 ? cluster_sum_cycles : 0;
    return kernel_cycles(tiles - tail, bytes) + tail + reduction;
  }

 private:
  bool is_split() const { return config_.split_k > 1; }
  bool by_tma(std::size_t operand) const {
    return shape_.loads_by_tma(operand, config_.tile_mn(operand));
  }
  std::int64_t extent(std::size_t operand) const { return operand == 0 ? shape_.m : shape_.n; }
  /// The fraction of the operand's k tiles that are loaded.
  double loaded(std::size_t operand) const {
    return operand == 1 && config_.keeps_b(shape_) ? 1 / waves_ : 1;
  }
  double lines(std::size_t operand) const {
    return real(config_.lines(operand, shape_)) * loaded(operand);
  }
  double copied_lines(std::size_t operand) const { return by_tma(operand) ? 0 : lines(operand); }
  /// Those that are within the operand.
  double read_lines(std::size_t operand) const {
    return real(std::min(config_.lines(operand, shape_),
                         extent(operand) * (operand == 1 ? shape_.products : 1))) *
           loaded(operand);
  }

  double multiplying() const {
    const std::int64_t n = shape_.products * config_.tile_n;
    // Of every dtype, a line takes as long as 64 16-bit floats. Below 32 columns, reading A does.
    const double cycles =
        real(std::max<std::int64_t>(config_.tile_m, 64) * std::max<std::int64_t>(n, 32) * 64) /
        target_.rates.wgmma;
    if (!is_float8(shape_.dtype)) return cycles;
    if (config_.ping_pong || config_.consumers == 1) return cycles * lone_promotion_factor;
    return cycles * (config_.promotes_halves(shape_) ? halved_promotion_factor : promotion_factor);
  }

  /// The fraction of the multiprocessors that have a block.
  double busy() const {
    return real(std::min(config_.work_tiles, resident_) * config_.cluster.size()) /
           real(target_.multiprocessors);
  }

  double misalignment(std::size_t operand) const {
    const PersistentShape::Operand& own = shape_.operands.at(operand);
    const std::int64_t tile_mn = config_.tile_mn(operand);
    if (own.mn_major && tile_mn % shape_.tile_k() != 0 && tile_mn < extent(operand))
      return half_aligned_line_cycles;
    if (own.line_alignment == cache_line_bytes) return 0;
    if (2 * own.line_alignment == cache_line_bytes) return half_aligned_line_cycles;
    return unaligned_line_cycles *
           (operand == 1 ? 1 + busy() * contended_bytes / real(own.bytes) : 1);
  }

  double k_tile() const {
    const Cluster& cluster = config_.cluster;
    const std::array sharers = {real(cluster.n), real(cluster.m)};
    double issuing = k_tile_cycles;
    double copying = by_tma(0) && by_tma(1) ? 0 : copy_cycles;
    for (std::size_t i = 0; i < 2; ++i) {
      const PersistentShape::Operand& operand = shape_.operands.at(i);
      copying += copied_lines(i) *
                 (copied_line_cycles + (operand.mn_major ? mn_major_copied_line_cycles : 0));
      if (!by_tma(i)) continue;
      issuing += (operand.mn_major ? lines(i) : read_lines(i)) / sharers.at(i) *
                 ((operand.is_im2col ? im2col_line_cycles : 0) + misalignment(i));
    }

    const double coalesced =
        cluster.m > 1         ? coalesced_blocks_in_cluster
        : cluster.size() == 1 ? std::min(real(ceil_div(shape_.m, config_.tile_m)), coalesced_blocks)
                              : 1;
    const double from_l2 = (read_lines(0) / sharers[0] + read_lines(1) / coalesced) * busy() *
                           (cluster.size() > 2 ? large_cluster_factor : 1) * panel_bytes /
                           target_.rates.producer_copy_bytes;
    return slowest(
               {multiplying(), issuing, copying, from_l2, refill_cycles / real(config_.stages)}) +
           line_power_cycles * busy() * (read_lines(0) / sharers[0] + read_lines(1) / sharers[1]);
  }

  double epilogue() const {
    const std::int64_t n = std::min(config_.tile_n, shape_.n);
    const std::int64_t width = config_.subtile_width(4 * shape_.products);
    const std::int64_t subtiles = ceil_div(n, width) * config_.rows() / 64;
    const double elements = real(std::min(config_.tile_m, round_up(shape_.m, 16)) * n);
    double each = 2 * element_cycles;
    if (!is_split()) {
      each = element_cycles + instruction_cycles * shape_.result_instructions;
      each += !shape_.stores_by_tma      ? staged_element_cycles
              : shape_.loads_per_element ? loaded_element_cycles
                                         : 0;
    }
    const double alone = subtile_cycles * real(subtiles) + elements * each;
    const std::int64_t blocks = config_.cluster.k;
    if (blocks == 1) return alone;
    return alone / real(std::min(blocks, subtiles)) + cluster_sum_cycles +
           published_element_cycles * elements +
           gathered_subtile_cycles * real(blocks * ceil_div(subtiles, blocks) * width) / 64;
  }

  const PersistentConfig& config_;
  const PersistentShape& shape_;
  const Target& target_;
  std::int64_t resident_;
  double waves_;
};

}  // namespace

std::int64_t resident_clusters(const Cluster& cluster, const Target& target) {
  // A cluster lies in one GPC, and those differ in size, even from one card to the next. So larger
  // ones leave some multiprocessors unused: an H100's 132 had room for 108 blocks, but not for 120.
  const std::int64_t elevenths = cluster.size() <= 2 ? 11 : cluster.size() <= 4 ? 9 : 8;
  return target.multiprocessors * elevenths / 11 / cluster.size();
}

double kernel_cycles(double busy_cycles, double bytes) {
  const auto cube = [](double cycles) { return cycles * cycles * cycles; };
  return launch_cycles + std::cbrt(cube(busy_cycles) + cube(bytes / memory_bytes_per_cycle));
}

double expected_cycles(const PersistentConfig& config, const PersistentShape& shape,
                       const Target& target) {
  return Estimate(config, shape, target).cycles();
}

}  // namespace kiln::contraction
