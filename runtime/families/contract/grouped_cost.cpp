#include "runtime/families/contract/grouped_cost.h"

#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/contract/operand_layout.h"

namespace kiln::contraction {
namespace {

/// In cycles of one multiprocessor. They are a least-squares fit to the times of the convolutions
/// of tools/side_by_side/thin_problems.py on an H100, in 10 to 40 configurations each.
struct GroupedCosts {
  // What a tile keeps its multiprocessor busy for.
  static constexpr double sector_byte = 0.015;
  static constexpr double line_byte = 0.0059;
  static constexpr double atom = 0.48;
  static constexpr double shared_access = 0.49;
  static constexpr double warp = 10;
  /// More for each byte where a block of the convolution has several tiles.
  static constexpr double walked_byte = 0.0045;

  // What a block waits for, which the other resident blocks hide, as does a second stage.
  static constexpr double awaited_byte = 0.020;
  /// For each atom and access of one warp of the convolution, and each element that one gathers.
  static constexpr double awaited_instruction = 2.8;
  static constexpr double awaited_gather = 0.7;

  // Once for a block: to load a weight, or to store a partial sum of one and add it up.
  static constexpr double weight = 0.11;
  static constexpr double partial_sum = 0.38;
};

/// What a tile's footprint and its responses touch of global memory, in whole `unit`s.
std::int64_t touched_bytes(const GroupedConfig& c, const GroupedShape& shape, std::int64_t unit) {
  constexpr std::int64_t bytes = GroupedConfig::element_bytes;
  const auto touched = [&](std::int64_t rows, std::int64_t columns, const SpaceAxis& in_group) {
    const std::int64_t channels = c.slab_groups() * in_group.extent;
    const std::int64_t run = (shape.channels_last ? channels : columns) * bytes;
    const std::int64_t aligned =
        shape.channels_last
            ? std::gcd(std::gcd(run, unit), shape.groups.extent * in_group.extent * bytes)
            : bytes;
    return c.segments_in_tile * rows * (shape.channels_last ? columns : channels) *
           (run + unit - aligned);
  };
  return touched(shape.down.span(c.rows), shape.across.span(c.segment_width), shape.inputs) +
         touched(c.rows, c.segment_width, shape.outputs);
}

}  // namespace

double expected_cycles(const GroupedConfig& c, const GroupedShape& shape, const Target& target) {
  using Costs = GroupedCosts;
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const bool is_gradient = shape.is_filter_gradient;
  const std::int64_t taps = shape.down.taps.extent;
  const std::int64_t tiles = ceil_div(c.tiles, c.walkers);
  const std::int64_t footprint_rows = shape.down.span(c.rows);

  // Of one warp in one tile. An access moves 128 bytes of shared memory.
  const double atoms = real(c.warp_steps * c.rows * taps * c.warp_chunks);
  const std::int64_t for_each_chunk =
      is_gradient ? 2 * c.rows : 2 * c.warp_steps * taps + 8 * c.rows;
  const double accesses = real(4 * c.warp_steps * footprint_rows + c.warp_chunks * for_each_chunk);
  const double sectors = real(touched_bytes(c, shape, memory_sector_bytes));

  double busy =
      sectors * Costs::sector_byte +
      real(c.warps()) * (atoms * Costs::atom + accesses * Costs::shared_access + Costs::warp);
  double wait = sectors * Costs::awaited_byte;
  if (!is_gradient) {
    busy += tiles > 1 ? sectors * Costs::walked_byte : 0;
    wait += (atoms + accesses) * Costs::awaited_instruction;
  }
  if (shape.channels_last) {
    busy += real(touched_bytes(c, shape, cache_line_bytes)) * Costs::line_byte;
  } else {
    const std::int64_t gathered =
        c.slab_groups() * (footprint_rows * c.footprint_columns * shape.inputs.extent +
                           c.rows * c.columns() * shape.outputs.extent);
    wait += real(gathered) / real(c.warps()) * Costs::awaited_gather;
  }
  if (tiles > 1) wait /= real(c.stages);
  const double setup = real(c.slab_groups() * shape.outputs.extent * shape.products()) *
                       (is_gradient ? real(c.column_warps) * Costs::partial_sum : Costs::weight);

  // Of one multiprocessor. After two rounds, blocks no longer start together.
  const std::int64_t blocks =
      ceil_div(c.slabs * shape.phases() * c.walkers, target.multiprocessors);
  const double rounds = blocks > 2 * c.resident ? real(blocks) / real(c.resident) + 0.5
                                                : real(ceil_div(blocks, c.resident));
  return real(blocks) * (real(tiles) * busy + setup) + rounds * real(tiles) * wait;
}

}  // namespace kiln::contraction
