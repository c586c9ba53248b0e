// The configurations that the tiled kernels can run a GEMM in, and their costs.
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
enum class Pipeline { multistage, interleaved, register_staged };

/// All that the costs of the tiled configurations depend on, besides the target.
struct ProblemShape {
  DType dtype;
  bool tf32;
  std::int64_t batch, m, n, k;
  /// Whether each operand comes in 16-byte packs, after any copy that pays.
  std::array<bool, 2> packed{};
  std::array<bool, 2> mn_major{};
};

/// See TiledConfig in kernel_templates/kiln/contract/tiled.h.
struct TiledConfig {
  Atom atom;
  /// The block tile, in elements.
  std::int64_t tile_m, tile_n;
  /// Its warp tiles along each axis.
  std::int64_t warps_m, warps_n, warps_k = 1;
  Pipeline pipeline = Pipeline::multistage;
  std::int64_t tile_k = 0;
  std::int64_t stages = 0;
  std::int64_t split_k = 1;
  std::int64_t k_tiles_per_split = 0;
  std::int64_t work_tiles = 0;
  /// The time that the model expects, with split-K's reduction.
  double cycles = 0;

  /// As an option of "contract.tile".
  std::string name() const;
  bool is_interleaved() const { return pipeline == Pipeline::interleaved; }
  bool is_register_staged() const { return pipeline == Pipeline::register_staged; }
  /// Whether an operand of this major is copied an element at a time, to transpose it.
  bool transposes(bool mn_major) const {
    return is_interleaved() && atom == Atom::fma && !mn_major;
  }
  std::int64_t threads() const;
  std::int64_t stage_bytes(DType dtype) const;
  std::int64_t epilogue_passes(DType dtype) const;
  std::int64_t shared_bytes(DType dtype) const;
  /// Of an interleaved or register-staged kernel, in one multiprocessor.
  std::int64_t resident_blocks(DType dtype, const Target& target) const;
};

/// All that the target can run, each with its best stages and split. Those that may be the default
/// come first, and among them the cheapest.
std::vector<TiledConfig> tiled_configs(const ProblemShape& shape, const Target& target);

ProblemShape problem_shape(const Gemm& gemm);

/// One of the `configs`, with the stages and the split that a tuning gives it.
TiledConfig tuned(TiledConfig config, const std::vector<TiledConfig>& configs,
                  const ProblemShape& shape, const Planning& planning);

}  // namespace kiln::contraction
