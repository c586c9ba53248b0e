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

/// A filter's window in A, which slides along an axis of the outputs. With one tap, there is none.
struct SlidingWindow {
  std::size_t axis = SIZE_MAX;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

/// See DirectConfig in kernel_templates/kiln/contract/direct.h.
struct DirectConfig {
  SlidingWindow window;
  /// The axes of k that the kernel loops over: all but the window's.
  AxisGroup k;
  std::int64_t unroll = 1;
  std::int64_t split_k = 1;
  std::int64_t k_per_split = 0;
  /// How many of the window's positions a thread takes.
  std::int64_t run = 1;
};

/// All that the target can run, each with its best stages and split. Those that may be the default
/// come first, and among them the cheapest.
std::vector<TiledConfig> tiled_configs(const ProblemShape& shape, const Target& target);

/// Whether tiles would be nearly empty, and a thread for each output would read memory well.
bool prefers_direct(const Gemm& gemm);

/// By cost, unless a tuning says otherwise. Nothing stands for the direct kernel.
std::optional<TiledConfig> choose_tiled_config(const Gemm& gemm, const Planning& planning);

/// For a GEMM in_direct_order().
DirectConfig choose_direct_config(const Gemm& gemm, const Planning& planning);

}  // namespace kiln::contraction
