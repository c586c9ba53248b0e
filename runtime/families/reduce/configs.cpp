#include "runtime/families/reduce/configs.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

/// The rules for one problem. Every figure in them was fitted on an H100.
class ReduceRules {
 public:
  ReduceRules(const ReduceShape& shape, const Target& target) : shape_(shape), target_(target) {
    band_ = shape.run > 1 ? shape.strip_band : prefers_bands() ? band_rows : 1;
    shape_.rows /= band_;
    shape_.adjacent_rows /= band_;
    shape_.element_bytes *= band_;
  }

  /// The packs that a thread needs in flight to cover the memory's latency. A small problem gives
  /// each thread fewer, to have more threads.
  std::int64_t preferred_count() const {
    constexpr std::int64_t bytes_in_flight = 64;
    const std::int64_t most_packs = shape_.is_across() && shape_.element_bytes > 1 ? 8 : 16;
    const std::int64_t enough =
        std::clamp<std::int64_t>(bytes_in_flight / pack_bytes(), 2, most_packs);
    return std::min(power_of_two_below(enough),
                    power_of_two_above(shape_.rows * row_packs() / busy_threads()));
  }

  /// The candidate whose threads aim at `count` packs each.
  ReduceConfig candidate(std::int64_t count, bool may_split = true) const {
    if (shape_.run > 1) return in_strips(count);
    ReduceConfig config = shape_.is_across() ? across_rows(count) : along_rows(count);
    config.band = band_;
    const std::int64_t slots = std::max<std::int64_t>(ceil_div(row_packs(), config.lanes), 1);
    std::int64_t shared_bytes = 0;
    config.segment = shape_.length;
    if (band_ > 1) {
      config.segment = segment_length(config, may_split);
    } else if (slots <= count || (shape_.several_sweeps && fits_in_registers(slots))) {
      hold_in_registers(config, slots);
    } else if (const std::optional<ReduceConfig> shared = in_cluster(config, slots)) {
      return *shared;
    } else if (shape_.several_sweeps && fits_in_shared_memory(config, slots)) {
      config.hold = ReduceConfig::Hold::shared;
      config.count = shared_batch();
      shared_bytes = held_bytes(config, slots);
    } else {
      config.count =
          std::max(count, shape_.width > 1 ? streamed_batch_packs : single_batch_elements);
      // A later sweep needs the whole row's result, so only a single sweep can be split.
      config.segment = segment_length(config, may_split && !shape_.several_sweeps);
    }
    return with_geometry(config, shared_bytes);
  }

 private:
  /// Block sizes, in threads. Rows that lie side by side are held by no more than a large block.
  static constexpr std::int64_t small_block = 128;
  static constexpr std::int64_t medium_block = 256;
  static constexpr std::int64_t large_block = 512;
  static constexpr std::int64_t largest_block = 1024;
  /// The adjacent threads whose accesses are coalesced into one request.
  static constexpr std::int64_t coalesced_threads = 32;
  /// The most of a row that one thread keeps in registers.
  static constexpr std::int64_t most_held_elements = 32;
  static constexpr std::int64_t most_held_bytes = 128;
  /// What a thread loads at a time from a row in shared memory, from one in global memory, and from
  /// either if its packs are single elements.
  static constexpr std::int64_t shared_batch_packs = 2;
  static constexpr std::int64_t streamed_batch_packs = 4;
  static constexpr std::int64_t single_batch_elements = 8;
  /// Makes a 16-byte pack of 16-bit elements.
  static constexpr std::int64_t band_rows = 8;

  static std::int64_t power_of_two_below(std::int64_t value) {
    return power_of_two_above(value + 1) / 2;
  }

  std::int64_t row_packs() const { return shape_.length / shape_.width; }
  std::int64_t pack_bytes() const { return shape_.element_bytes * shape_.width; }
  std::int64_t shared_batch() const {
    return shape_.width * band_ > 1 ? shared_batch_packs : single_batch_elements;
  }
  /// Half of the GPU's threads are enough to saturate its memory.
  std::int64_t busy_threads() const {
    return std::max<std::int64_t>(resident_threads(target_) / 2, 1);
  }
  /// Whether there is too little work to give each busy thread a full batch or two.
  bool is_small() const {
    constexpr std::int64_t elements_per_thread = 16;
    return shape_.rows * shape_.length < elements_per_thread * busy_threads();
  }

  /// Single loads of narrow elements cannot saturate the memory, so long columns go in bands.
  bool prefers_bands() const {
    constexpr std::int64_t least_length = 64;
    return shape_.allows_bands && shape_.adjacent_rows % band_rows == 0 && !shape_.several_sweeps &&
           shape_.length >= least_length && !is_small();
  }

  ReduceConfig with_geometry(ReduceConfig config, std::int64_t shared_bytes) const {
    config.geometry = linear_geometry(ceil_div(shape_.rows, config.rows_per_block * config.repeat),
                                      config.threads);
    config.geometry.grid[1] = static_cast<std::uint32_t>(ceil_div(shape_.length, config.segment));
    config.geometry.shared_bytes = static_cast<std::uint32_t>(shared_bytes);
    return config;
  }

  /// With each row in the shared memory of a cluster of `blocks`.
  ReduceConfig held_by(ReduceConfig config, std::int64_t blocks) const {
    const std::int64_t packs = ceil_div(row_packs(), blocks);
    config.hold = ReduceConfig::Hold::shared;
    config.count = shared_batch();
    config.segment = packs * shape_.width;
    config = with_geometry(config, held_bytes(config, ceil_div(packs, config.lanes)));
    config.geometry.grid[1] = config.geometry.cluster[1] = static_cast<std::uint32_t>(blocks);
    return config;
  }

  /// The blocks among which to divide each of `strips`, which have `bytes` to hold: enough that a
  /// multiprocessor has room for several, and that there are several for each.
  std::int64_t cluster_for(std::int64_t strips, std::int64_t bytes) const {
    constexpr std::int64_t least_block_bytes = 16 << 10;
    constexpr std::int64_t most_block_bytes = 40 << 10;
    const std::int64_t to_fill =
        std::min(ceil_div(2 * rounded_multiprocessors(target_), strips), bytes / least_block_bytes);
    return std::min(power_of_two_above(std::max(ceil_div(bytes, most_block_bytes), to_fill)),
                    target_.cluster_blocks);
  }

  /// Whether a multiprocessor has room for two such blocks, with their static shared memory, so
  /// that one loads while the other computes. Without that, a second read of the rows is quicker.
  bool leaves_room(const ReduceConfig& held) const {
    const std::int64_t bytes = held_bytes(held, ceil_div(held.segment / shape_.width, held.lanes));
    return 5 * bytes <= 2 * static_cast<std::int64_t>(target_.shared_bytes);
  }

  /// For rows that would keep a multiprocessor to one block of `alone`, or of which there are too
  /// few for the GPU. In float64 the arithmetic takes longer than a second read, and a cluster's
  /// waits add to it.
  std::optional<ReduceConfig> in_cluster(const ReduceConfig& alone, std::int64_t slots) const {
    const bool few_rows = 2 * shape_.rows <= rounded_multiprocessors(target_);
    const std::int64_t least_large_block_bytes = (few_rows ? 20 : 32) << 10;
    const bool two_fit =
        2 * held_bytes(alone, slots) <= static_cast<std::int64_t>(target_.shared_bytes);
    if (target_.cluster_blocks == 1 || !shape_.several_sweeps || shape_.is_across() ||
        shape_.computes_in_float64 || (two_fit && !few_rows))
      return std::nullopt;
    const std::int64_t block_bytes = row_packs() * pack_bytes() / target_.cluster_blocks;
    const std::int64_t threads = block_bytes < least_large_block_bytes ? small_block : large_block;
    const ReduceConfig config = held_by({.threads = threads, .lanes = threads, .rows_per_block = 1},
                                        target_.cluster_blocks);
    return leaves_room(config) ? std::optional(config) : std::nullopt;
  }

  /// Adjacent threads take adjacent bands, of a strip of whole runs. One that is held is narrow.
  ReduceConfig in_strips(std::int64_t count) const {
    constexpr std::int64_t held_strip_bytes = 64;
    constexpr std::int64_t streamed_strip_bytes = 128;
    const std::int64_t bytes = shape_.several_sweeps ? held_strip_bytes : streamed_strip_bytes;
    const std::int64_t wanted =
        std::min({ceil_div(bytes, pack_bytes()), shape_.adjacent_rows, coalesced_threads});
    const std::int64_t bands = round_up(wanted, std::lcm(shape_.run, band_) / band_);
    ReduceConfig config{.threads = medium_block,
                        .lanes = medium_block / bands,
                        .rows_per_block = bands,
                        .count = std::min(count, streamed_batch_packs),
                        .band = band_,
                        .segment = shape_.length};
    const std::int64_t strips = ceil_div(shape_.rows, bands);
    if (shape_.several_sweeps) {
      const ReduceConfig held =
          held_by(config, cluster_for(strips, shape_.length * bands * pack_bytes()));
      return leaves_room(held) ? held : with_geometry(config, 0);
    }
    // Merging a strip's accumulators takes as long as a few batches, so the segments are few.
    constexpr std::int64_t blocks_per_multiprocessor = 4;
    constexpr std::int64_t least_segment_batches = 2;
    const std::int64_t batch = config.lanes * config.count;
    const std::int64_t segments = std::max<std::int64_t>(
        blocks_per_multiprocessor * rounded_multiprocessors(target_) / strips, 1);
    config.segment =
        batch * std::max(ceil_div(shape_.length, segments * batch), least_segment_batches);
    return with_geometry(config, 0);
  }

  /// Adjacent threads take adjacent packs of one row.
  ReduceConfig along_rows(std::int64_t count) const {
    std::int64_t wanted = power_of_two_above(ceil_div(row_packs(), count));
    // A row that is written back needs enough lanes that each store fills a sector.
    if (shape_.several_sweeps) {
      wanted = std::max(wanted, std::min(power_of_two_below(row_packs()),
                                         power_of_two_above(memory_sector_bytes / pack_bytes())));
    }
    // Few rows take larger blocks, and the largest where that saves splitting them.
    constexpr std::int64_t most_unsplit_batches = 8;
    const bool few_rows = shape_.rows < 2 * rounded_multiprocessors(target_);
    std::int64_t most_lanes = few_rows ? large_block : medium_block;
    if (shape_.several_sweeps || (few_rows && wanted <= most_unsplit_batches * largest_block))
      most_lanes = largest_block;
    std::int64_t lanes = std::min(wanted, most_lanes);
    if (shape_.several_sweeps && is_long_for(lanes)) lanes = large_block;
    const std::int64_t threads = std::max(lanes, small_block);
    return {.threads = threads, .lanes = lanes, .rows_per_block = threads / lanes, .count = count};
  }

  /// Whether a row is better kept out of the registers of so many lanes. The largest block has its
  /// multiprocessor to itself, so it holds no more than a large one if shared memory can do it.
  bool is_long_for(std::int64_t lanes) const {
    if (fits_in_shared_memory({.threads = large_block}, ceil_div(row_packs(), large_block)))
      lanes = std::min(lanes, large_block);
    return ceil_div(row_packs(), lanes) * shape_.width > most_held_elements;
  }

  /// Adjacent threads take adjacent rows.
  ReduceConfig across_rows(std::int64_t count) const {
    std::int64_t wanted = ceil_div(shape_.length, count);
    // Where rows are plenty, each gets just enough lanes to fill the GPU a few times over.
    constexpr std::int64_t fills = 4;
    if (!shape_.several_sweeps && shape_.adjacent_rows >= coalesced_threads)
      wanted = std::min(wanted, ceil_div(fills * resident_threads(target_), shape_.rows));
    const bool narrow = shape_.several_sweeps || is_small();
    const std::int64_t threads = threads_across(wanted, narrow);
    const std::int64_t strip = std::min(shape_.adjacent_rows, widest_strip(threads, narrow));
    const std::int64_t lanes = std::clamp<std::int64_t>(wanted, 1, threads / strip);
    std::int64_t rows = threads / lanes;
    if (strip == shape_.adjacent_rows) {
      rows -= rows % strip;
    } else if (rows >= coalesced_threads) {
      rows -= rows % coalesced_threads;
    }
    return {.threads = threads, .lanes = lanes, .rows_per_block = rows, .count = count};
  }

  /// Tall columns take large blocks, which leave fewer accumulators for a second kernel to merge.
  std::int64_t threads_across(std::int64_t wanted_lanes, bool narrow) const {
    constexpr std::int64_t least_tall_lanes_if_narrow = 17;
    constexpr std::int64_t least_tall_lanes = 256;
    if (band_ > 1) return medium_block;  // Its accumulators need the registers.
    if (wanted_lanes < (narrow ? least_tall_lanes_if_narrow : least_tall_lanes))
      return medium_block;
    return !narrow && shape_.element_bytes >= 4 ? largest_block : large_block;
  }

  /// The adjacent rows that a block reads together. The strip is `narrow` where the block must also
  /// hold the rows, or where a small problem needs more blocks.
  std::int64_t widest_strip(std::int64_t threads, bool narrow) const {
    constexpr std::int64_t narrow_strip_bytes = 64;
    constexpr std::int64_t least_narrow_rows = 8;
    constexpr std::int64_t wide_strip_bytes = 256;
    if (narrow) return std::max(narrow_strip_bytes / shape_.element_bytes, least_narrow_rows);
    return std::min(std::max(wide_strip_bytes / shape_.element_bytes, coalesced_threads), threads);
  }

  bool fits_in_registers(std::int64_t slots) const {
    return slots * shape_.width <= most_held_elements && slots * pack_bytes() <= most_held_bytes;
  }

  void hold_in_registers(ReduceConfig& config, std::int64_t slots) const {
    constexpr std::int64_t most_repeated_rows = 8;
    // Short rows are taken several at a time, to keep enough loads in flight.
    if (config.lanes <= target_.wave_size)
      config.repeat = std::clamp<std::int64_t>(config.count / slots, 1, most_repeated_rows);
    config.hold = ReduceConfig::Hold::registers;
    // Rounded, so that long rows of similar lengths share a dynamic kernel.
    config.count = slots > 8 ? round_up(slots, 4) : slots;
  }

  std::int64_t held_bytes(const ReduceConfig& config, std::int64_t slots) const {
    return slots * config.threads * pack_bytes();
  }

  bool fits_in_shared_memory(const ReduceConfig& config, std::int64_t slots) const {
    // The kernel's static shared memory is at most an accumulator for each thread.
    constexpr std::int64_t exchange_bytes = large_block * accumulator_bytes;
    return held_bytes(config, slots) + exchange_bytes <=
           static_cast<std::int64_t>(target_.shared_bytes);
  }

  /// A row is split where there would otherwise be too few blocks to keep the GPU evenly busy.
  std::int64_t segment_length(const ReduceConfig& config, bool may_split) const {
    constexpr std::int64_t blocks_per_multiprocessor = 16;
    constexpr std::int64_t second_kernel_batches = 8;  // What its launch costs.
    constexpr std::int64_t most_segments = 8192;
    const std::int64_t most_block_batches = shape_.is_across() ? 16 : 4;
    const std::int64_t batch = config.lanes * config.count * shape_.width;
    const std::int64_t batches = ceil_div(shape_.length, batch);
    const std::int64_t blocks = ceil_div(shape_.rows, config.rows_per_block);
    const std::int64_t wanted_blocks = blocks_per_multiprocessor * rounded_multiprocessors(target_);
    const std::int64_t block_batches =
        std::clamp<std::int64_t>(batches * blocks / wanted_blocks, 2, most_block_batches);
    if (!may_split || batches <= std::max(2 * block_batches, second_kernel_batches))
      return round_up(shape_.length, batch);
    return std::max(block_batches, ceil_div(batches, most_segments)) * batch;
  }

  /// With a band of rows counted as one.
  ReduceShape shape_;
  const Target& target_;
  std::int64_t band_ = 1;
};

}  // namespace

ReduceConfig default_reduce_config(const ReduceShape& shape, const Target& target) {
  const ReduceRules rules(shape, target);
  return rules.candidate(rules.preferred_count());
}

ReduceConfig choose_reduce_config(const ReduceShape& shape, const Planning& planning) {
  const ReduceRules rules(shape, planning.target);
  Dims counts = {1, 2, 4, 8, 16};
  // A candidate that would read its rows again is not worth trying.
  std::erase_if(counts, [&](std::int64_t count) {
    return shape.several_sweeps && !rules.candidate(count).holds_rows();
  });
  return rules.candidate(planning.tunables.choose("reduce.packs", rules.preferred_count(), counts));
}

ReduceConfig merge_config(const ReduceShape& shape, const Target& target) {
  const ReduceRules rules(shape, target);
  return rules.candidate(rules.preferred_count(), /*may_split=*/false);
}

}  // namespace kiln
