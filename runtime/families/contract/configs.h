// The configurations that a GEMM can run in, their costs, and the choice among them.
//
// A configuration fixes the order of accumulation, so it must not depend on an address or on the
// mode.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/families/atom.h"
#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// How k tiles reach the atom. Each is a header of kernel_templates/kiln/contract/.
enum class Pipeline { multistage, register_staged, persistent };

/// All that the costs of the tiled configurations depend on, besides the target.
struct ProblemShape {
  DType dtype;
  bool tf32;
  std::int64_t batch, m, n, k;
  /// Whether each operand comes in 16-byte packs, after any copy that pays.
  std::array<bool, 2> packed{};
  /// Whether TMA can load it, too.
  std::array<bool, 2> suits_tma{};
  std::array<bool, 2> mn_major{};
};

/// See TiledConfig in kernel_templates/kiln/contract/tiled.h.
struct TiledConfig {
  Atom atom;
  /// The block tile, in elements.
  std::int64_t tile_m, tile_n;
  /// Its warp tiles along each axis. For wgmma, they are warpgroup tiles.
  std::int64_t warps_m, warps_n, warps_k = 1;
  Pipeline pipeline = Pipeline::persistent;
  std::int64_t tile_k = 0;
  std::int64_t stages = 0;
  std::int64_t split_k = 1;
  std::int64_t k_tiles_per_split = 0;
  std::int64_t work_tiles = 0;
  /// The time that the model expects, with split-K's reduction.
  double cycles = 0;

  /// As an option of "contract.tile".
  std::string name() const;
  bool is_persistent() const { return pipeline == Pipeline::persistent; }
  bool is_register_staged() const { return pipeline == Pipeline::register_staged; }
  std::int64_t threads() const;
  std::int64_t stage_bytes(DType dtype) const;
  std::int64_t epilogue_passes(DType dtype) const;
  std::int64_t shared_bytes(DType dtype) const;
};

/// All that the target can run, each with its best stages and split. Those that may be the default
/// come first, and among them the cheapest.
std::vector<TiledConfig> tiled_configs(const ProblemShape& shape, const Target& target);

/// What the cheapest of them is expected to take.
double usual_cycles(const Gemm& gemm, const Target& target);

/// By cost, unless a tuning says otherwise. Nothing stands for the direct kernel.
std::optional<TiledConfig> choose_tiled_config(const Gemm& gemm, const Planning& planning);

}  // namespace kiln::contraction
