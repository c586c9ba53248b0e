// Every figure in these rules was fitted on an H100.

#include "runtime/families/scan/configs.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

/// A thread's packs. It keeps few where they have many elements, each of which takes a register.
constexpr std::int64_t few_scan_packs = 4;
constexpr std::int64_t many_scan_packs = 8;
constexpr std::int64_t most_scan_elements = 32;
/// A line with fewer packs than this takes narrower ones, rather than end in a partial pack.
constexpr std::int64_t least_ragged_line_packs = 16;

std::int64_t scan_pack_width(std::int64_t length, DType dtype) {
  std::int64_t width = widest_pack(dtype);
  while (length % width != 0 && length < least_ragged_line_packs * width) width /= 2;
  return width;
}

ScanConfig tile_line(std::int64_t length, std::int64_t lanes, std::int64_t width,
                     std::int64_t most_packs) {
  const std::int64_t packs = ceil_div(length, width);
  const std::int64_t count = std::min(power_of_two_above(ceil_div(packs, lanes)), most_packs);
  return {.lanes = lanes, .width = width, .count = count, .tiles = ceil_div(packs, lanes * count)};
}

}  // namespace

ScanConfig choose_scan_config(std::int64_t length, DType result, Tunables& tunables) {
  const std::int64_t width = scan_pack_width(length, result);
  const std::int64_t most_packs = tunables.choose(
      "scan.packs", many_scan_packs * width > most_scan_elements ? few_scan_packs : many_scan_packs,
      {2, 4});
  // A line takes more lanes before it takes a second tile, since look-back needs whole blocks.
  const std::int64_t wanted = ceil_div(length, width * std::min(most_packs, few_scan_packs));
  const std::int64_t lanes = std::min(power_of_two_above(wanted), ScanConfig::threads);
  return tile_line(length, lanes, width, most_packs);
}

ScanConfig choose_runs_config(std::int64_t length, DType element, Tunables& tunables) {
  // There is one line, so it has the whole block. Finding runs leaves registers for few packs.
  return tile_line(length, ScanConfig::threads, scan_pack_width(length, element),
                   tunables.choose("scan.packs", few_scan_packs, {2, 4}));
}

ColumnScanConfig column_scan_config(std::int64_t length) {
  // Small blocks distribute a modest number of columns over all of the GPU.
  constexpr std::int64_t block_threads = 64;
  constexpr std::int64_t few_loads = 4;
  constexpr std::int64_t many_loads = 16;
  return {.threads = block_threads, .count = length > 2 * many_loads ? many_loads : few_loads};
}

std::int64_t padding_threads(std::int64_t room, const Target& target) {
  // How much there is to pad depends on the data. One full GPU of threads saturates the memory.
  return std::min(room, resident_threads(target));
}

}  // namespace kiln
