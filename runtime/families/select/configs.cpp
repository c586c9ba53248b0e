// Every figure in these rules was fitted on an H100.

#include "runtime/families/select/configs.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

/// A thread's batch: this many keys, unless they have more bytes than this.
constexpr std::int64_t batch_keys = 16;
constexpr std::int64_t most_batch_bytes = 64;
constexpr std::int64_t usual_threads = 256;
/// Where there are too few blocks to fill the GPU, or each reads its segment several times.
constexpr std::int64_t most_threads = 512;
/// Sorting this many entries costs no more than another pass of the radix select.
constexpr std::int64_t least_room = 16;
/// The kernel's own shared memory, and the entries outside a segment's whole packs.
constexpr std::int64_t histogram_bytes = 1 << 11;
constexpr std::int64_t edge_entries = 32;

/// A row is cut where there would be too few blocks, as long as each segment is far longer than its
/// results, and the row takes longer than another round would.
std::int64_t count_segments(const SelectRound& round, std::int64_t batch, const Target& target) {
  constexpr std::int64_t blocks_per_multiprocessor = 4;
  constexpr std::int64_t keys_per_result = 8;
  constexpr std::int64_t round_batches = 4;
  constexpr std::int64_t longest_segment = 1 << 30;  // Its positions have 32 bits.
  if (round.length <= round_batches * batch) return 1;
  const std::int64_t wanted =
      blocks_per_multiprocessor * rounded_multiprocessors(target) / round.rows;
  const std::int64_t most = round.length / std::max(batch, keys_per_result * round.k);
  return std::max(std::min(wanted, most), ceil_div(round.length, longest_segment));
}

}  // namespace

SelectConfig choose_select_config(const SelectRound& round, const Target& target) {
  const std::int64_t key_bytes = bytes_per_element(round.key());
  SelectConfig config{.threads = most_threads,
                      .count = std::min(batch_keys, most_batch_bytes / key_bytes)};
  config.segments = count_segments(round, usual_threads * config.count, target);
  if (!round.selection.sorted) return config;

  const std::int64_t segment = ceil_div(round.length, config.segments);
  const bool few_blocks = round.rows * config.segments <= rounded_multiprocessors(target);
  config.room = std::max(power_of_two_above(round.k), least_room);
  // A few blocks are quickest with little for each thread to do.
  const std::int64_t thread_keys = few_blocks ? config.count / 4 : config.count;
  config.threads =
      std::clamp<std::int64_t>(power_of_two_above(ceil_div(segment, thread_keys)), target.wave_size,
                               few_blocks ? most_threads : usual_threads);
  for (;; config.threads /= 2) {
    config.limit = config.room + std::max(config.room, 2 * config.threads);
    const std::int64_t entries = std::clamp(
        segment, config.room, config.limit + config.threads * config.count + edge_entries);
    config.shared_bytes = entries * (key_bytes == 8 ? 16 : 8);
    if (config.shared_bytes + histogram_bytes <= static_cast<std::int64_t>(target.shared_bytes))
      return config;
  }
}

}  // namespace kiln
