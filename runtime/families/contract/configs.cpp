#include "runtime/families/contract/configs.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <span>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/cost.h"
#include "runtime/families/contract/operand_layout.h"
#include "runtime/families/contract/split_k.h"

namespace kiln::contraction {
namespace {

using enum Atom;
using enum Pipeline;

// clang-format off
/// The block tile's m and n, then its warp tiles along m, n and k. mma and wmma take these too.
constexpr TiledConfig tiles_for_wave_32[] = {
    {fma, 128, 128, 4, 2}, {fma, 128, 64, 4, 2}, {fma, 64, 128, 2, 4}, {fma, 64, 64, 2, 2},
    {fma, 128, 16, 4, 1}, {fma, 16, 128, 1, 4},
    {fma, 32, 32, 1, 1, 8}, {fma, 16, 32, 1, 1, 8}, {fma, 32, 16, 1, 1, 8}};
/// These take the place of the rows above that have their names. After the pipeline comes the k
/// tile, which keeps float32's main loop to 1,024 FMAs: a longer one waits for its instructions.
constexpr TiledConfig float32_tiles[] = {
    {fma, 128, 128, 2, 2, 1, interleaved, 8}, {fma, 128, 64, 4, 1, 1, interleaved, 16},
    {fma, 64, 128, 2, 2, 1, interleaved, 16}, {fma, 64, 64, 2, 1, 2, interleaved, 32}};
/// Larger warp tiles convert and transpose fewer bytes for each product.
constexpr TiledConfig byte_tiles[] = {{mma, 128, 128, 2, 2, 1, multistage}};
constexpr TiledConfig float64_tiles[] = {
    {mma, 128, 128, 2, 4, 1, interleaved, 16}, {mma, 128, 64, 2, 2, 1, interleaved, 16},
    {mma, 64, 128, 2, 2, 1, interleaved, 16}, {mma, 96, 96, 2, 2, 1, interleaved, 16},
    {mma, 64, 64, 2, 2, 1, interleaved, 16},
    {mma, 128, 16, 4, 1, 1, interleaved, 16}, {mma, 16, 128, 1, 4, 1, interleaved, 16},
    {mma, 32, 32, 1, 1, 8, interleaved, 64}, {mma, 16, 32, 1, 1, 8, interleaved, 64},
    {mma, 32, 16, 1, 1, 8, interleaved, 64}};
/// Four waves of 64, one for each SIMD of a compute unit.
constexpr TiledConfig mfma_tiles[] = {
    {mfma, 128, 128, 2, 2}, {mfma, 128, 64, 2, 2}, {mfma, 64, 128, 2, 2}, {mfma, 64, 64, 2, 2},
    {mfma, 128, 16, 4, 1}, {mfma, 16, 128, 1, 4},
    {mfma, 32, 32, 1, 1, 4}, {mfma, 16, 32, 1, 1, 4}, {mfma, 32, 16, 1, 1, 4}};
// clang-format on

/// Stored tunings name options, so this does not follow the target's row.
constexpr std::int64_t most_stages = 8;

/// The one for this dtype, or else fma.
Atom matrix_atom(const ProblemShape& shape, const Target& target) {
  const Atom atom = atom_for_halves(target.matrix);
  if (shape.dtype == DType::float64) return target.rates.mma64 > 0 ? atom : fma;
  if (shape.dtype == DType::float32) return atom == mma && shape.tf32 ? mma : fma;
  return is_half(shape.dtype) || is_float8(shape.dtype) || shape.dtype == DType::int8 ? atom : fma;
}

/// The rows of the tables for an atom of one wave.
std::vector<TiledConfig> tiles_of(Atom atom, const ProblemShape& shape, const Target& target) {
  if (atom == mma && shape.dtype == DType::float64)
    return {std::begin(float64_tiles), std::end(float64_tiles)};
  std::span<const TiledConfig> better;
  // The interleaved pipeline needs cp.async, which came with mma.sync.
  if (shape.dtype == DType::float32 && target.matrix.mma) better = float32_tiles;
  if (size_of(shape.dtype) == 1 && shape.packed[0] && shape.packed[1]) better = byte_tiles;
  std::vector<TiledConfig> tiles;
  for (TiledConfig row : atom == mfma ? mfma_tiles : tiles_for_wave_32) {
    row.atom = atom;
    // Only loads at any address keep an operand's edges free of branches.
    row.pipeline = target.unaligned_loads ? register_staged : multistage;
    const auto found = std::ranges::find(better, row.name(), &TiledConfig::name);
    tiles.push_back(found != better.end() ? *found : row);
  }
  return tiles;
}

/// Of all a block's accumulators.
std::int64_t accumulator_bytes_of(const TiledConfig& config, DType dtype) {
  return config.warps_k * config.tile_m * config.tile_n *
         bytes_per_element(accumulator_type(dtype));
}

bool may_be_default(const TiledConfig& config, const ProblemShape& shape, const Target& target) {
  const Atom usual = target.matrix.need_tuning ? fma : matrix_atom(shape, target);
  // With one k tile in flight, it takes another block to keep a multiprocessor busy.
  return config.atom == usual &&
         (!config.is_register_staged() || config.resident_blocks(shape.dtype, target) >= 2);
}

/// Of two sorted lists.
Dims union_of(const Dims& first, const Dims& second) {
  Dims both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  return both;
}

/// Of one split.
std::int64_t output_tiles(const TiledConfig& config, const ProblemShape& shape) {
  return shape.batch * ceil_div(shape.m, config.tile_m) * ceil_div(shape.n, config.tile_n);
}

/// Those that fit in shared memory.
Dims possible_stages(TiledConfig config, const ProblemShape& shape, const Target& target) {
  Dims stages;
  for (config.stages = config.is_register_staged() ? 1 : 2; config.stages <= most_stages;
       ++config.stages) {
    if (config.shared_bytes(shape.dtype) <= static_cast<std::int64_t>(target.shared_bytes))
      stages.push_back(config.stages);
  }
  return stages;
}

Dims possible_splits(const TiledConfig& config, const ProblemShape& shape) {
  Dims splits = usual_splits(ceil_div(shape.k, config.tile_k), output_tiles(config, shape));
  // A product this slow gains more by filling its last wave than it pays for the partial sums.
  for (const std::int64_t odd : {5, 7}) {
    if (config.is_interleaved() && odd < splits.back()) splits = union_of(splits, {odd});
  }
  return splits;
}

/// It may have fewer splits than were asked for, since none is empty.
TiledConfig with_split(TiledConfig config, std::int64_t split_k, const ProblemShape& shape,
                       const Target& target) {
  config.k_tiles_per_split = ceil_div(ceil_div(shape.k, config.tile_k), split_k);
  config.split_k = ceil_div(shape.k, config.k_tiles_per_split * config.tile_k);
  config.work_tiles = config.split_k * output_tiles(config, shape);
  config.cycles = expected_cycles(config, shape, target);
  return config;
}

/// Whether a k tile costs a thread many registers or instructions, and so should be short.
bool wants_short_k_tile(const TiledConfig& config, const ProblemShape& shape) {
  return config.atom == fma || !shape.packed[0] || !shape.packed[1];
}

std::int64_t usual_tile_k(const TiledConfig& config, const ProblemShape& shape) {
  // A line of the 128B swizzle. Sliced-K takes four, to give each slice enough.
  constexpr std::int64_t line_bytes = 128;
  const std::int64_t most_warp_k = config.atom == fma ? 64 : 128;
  const std::int64_t divisor = wants_short_k_tile(config, shape) ? 2 : 1;
  const std::int64_t bytes = (config.warps_k > 1 ? 4 : 1) * line_bytes;
  return std::min(bytes / bytes_per_element(shape.dtype), most_warp_k * config.warps_k) / divisor;
}

/// Shared memory may allow fewer.
std::int64_t wanted_stages(const TiledConfig& config, const ProblemShape& shape,
                           const Target& target) {
  if (config.is_register_staged()) {
    // A second stage only saves a barrier, which is not worth one of the first four blocks.
    const auto blocks_with = [&](std::int64_t stages) {
      TiledConfig trial = config;
      trial.stages = stages;
      return std::min<std::int64_t>(trial.resident_blocks(shape.dtype, target), 4);
    };
    return blocks_with(2) == blocks_with(1) ? 2 : 1;
  }
  if (config.is_interleaved()) return config.tile_k < 16 ? 4 : 3;
  // Unpacked narrow elements pass through registers, and gain nothing by a longer pipeline.
  if (size_of(shape.dtype) < 4 && wants_short_k_tile(config, shape)) return 2;
  // A fourth stage takes the room of another block, so it is for grids that leave that room unused.
  return config.warps_k > 1 && output_tiles(config, shape) <= 2 * target.multiprocessors ? 4 : 3;
}

/// Fills in all that a row of the tables leaves open. Nothing if the tile does not fit.
std::optional<TiledConfig> completed(TiledConfig config, const ProblemShape& shape,
                                     const Target& target) {
  // 64 accumulators of 8 bytes would leave a thread no registers.
  if (size_of(shape.dtype) == 8 && config.tile_m * config.tile_n > 128 * 64 &&
      !config.is_interleaved())
    return std::nullopt;
  if (config.tile_k == 0) config.tile_k = usual_tile_k(config, shape);
  const Dims stages = possible_stages(config, shape, target);
  if (stages.empty()) return std::nullopt;
  config.stages = std::min(stages.back(), wanted_stages(config, shape, target));
  std::vector<TiledConfig> splits;
  for (const std::int64_t split_k : possible_splits(config, shape))
    splits.push_back(with_split(config, split_k, shape, target));
  return std::ranges::min(splits, {}, &TiledConfig::cycles);
}

}  // namespace

ProblemShape problem_shape(const Gemm& given) {
  const Gemm gemm = given.aligned();
  ProblemShape shape{gemm.dtype(),      gemm.tf32,         gemm.size(gemm.batch),
                     gemm.size(gemm.m), gemm.size(gemm.n), gemm.size(gemm.k)};
  for (std::size_t number = 0; number < 2; ++number) {
    const OperandLayout layout(gemm, number);
    Scratch trial(0);
    const std::optional<OperandLayout> copy = packed_copy(gemm, number, trial);
    shape.mn_major.at(number) = layout.mn_major;
    // Even a packed operand must have a copy to fall back on, for a misaligned address.
    if (!copy || !(layout.is_packed() || copy_pays(gemm, number))) continue;
    shape.packed.at(number) = true;
    if (!layout.is_packed()) shape.mn_major.at(number) = copy->mn_major;
  }
  return shape;
}

std::string TiledConfig::name() const {
  return fmt::format("{} {}x{}", name_of(atom), tile_m, tile_n);
}

std::int64_t TiledConfig::threads() const { return threads_of(atom) * warps_m * warps_n * warps_k; }

std::int64_t TiledConfig::stage_bytes(DType dtype) const {
  // A PitchedTile pads its lines. Those of mma may run either way, which can depend on an address.
  const std::int64_t lines =
      atom == fma ? 2 * tile_k : std::max(tile_m, tile_k) + std::max(tile_n, tile_k);
  const std::int64_t padding = is_interleaved() ? 4 * lines : 0;
  return ((tile_m + tile_n) * tile_k + padding) * bytes_per_element(dtype);
}

std::int64_t TiledConfig::epilogue_passes(DType dtype) const {
  const bool is_larger = accumulator_bytes_of(*this, dtype) > stages * stage_bytes(dtype);
  return is_register_staged() && is_larger && warps_m % 2 == 0 ? 2 : 1;
}

std::int64_t TiledConfig::shared_bytes(DType dtype) const {
  return std::max(stages * stage_bytes(dtype),
                  accumulator_bytes_of(*this, dtype) / epilogue_passes(dtype));
}

std::int64_t TiledConfig::resident_blocks(DType dtype, const Target& target) const {
  // Of each thread, for fragments and addresses, as NVRTC 13.0 and hipRTC 6.3 allocate them.
  const std::int64_t others = is_interleaved() ? 88 : atom == fma ? 112 : 64;
  const std::int64_t staged = is_register_staged() ? stage_bytes(dtype) : 0;
  const std::int64_t registers =
      (accumulator_bytes_of(*this, dtype) + staged) / 4 + others * threads();
  return std::max<std::int64_t>(
      std::min(static_cast<std::int64_t>(target.shared_bytes) / shared_bytes(dtype),
               target.registers_per_multiprocessor / registers),
      1);
}

std::vector<TiledConfig> tiled_configs(const ProblemShape& shape, const Target& target) {
  std::vector<TiledConfig> configs;
  const auto add = [&](const TiledConfig& row) {
    if (const std::optional<TiledConfig> config = completed(row, shape, target))
      configs.push_back(*config);
  };
  const Atom atom = matrix_atom(shape, target);
  if (atom != fma) std::ranges::for_each(tiles_of(atom, shape, target), add);
  // fma stays an option wherever it was the default once, since tunings name it. Besides, MFMA may
  // flush subnormals, and Ada's sums of float8 are short.
  const bool was_mma = atom == mma && (is_half(shape.dtype) || shape.dtype == DType::float32);
  if (!was_mma || target.matrix.need_tuning)
    std::ranges::for_each(tiles_of(fma, shape, target), add);
  std::ranges::stable_sort(configs, {}, [&](const TiledConfig& config) {
    return std::pair(!may_be_default(config, shape, target), config.cycles);
  });
  return configs;
}

TiledConfig tuned(TiledConfig config, const std::vector<TiledConfig>& configs,
                  const ProblemShape& shape, const Planning& planning) {
  const Dims fitting = possible_stages(config, shape, planning.target);
  Dims stages = fitting;
  Dims splits = possible_splits(config, shape);
  // A stored tuning that names no tile may have been made when another tile was the default. So
  // the counts of every tile are options, and this one takes as many as it can.
  for (const TiledConfig& other : config.is_register_staged() ? configs : std::vector{config}) {
    stages = union_of(stages, possible_stages(other, shape, planning.target));
    splits = union_of(splits, possible_splits(other, shape));
  }
  config.stages =
      std::min(planning.tunables.choose("contract.stages", config.stages, stages), fitting.back());
  const std::int64_t split_k = planning.tunables.choose("contract.shares", config.split_k, splits);
  return with_split(config, split_k, shape, planning.target);
}

}  // namespace kiln::contraction
