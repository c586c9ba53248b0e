// The configurations of the streamed kernel. Like any other of a product, they depend on no address
// and on no mode.
#pragma once

#include "runtime/families/atom.h"
#include "runtime/families/contract/patch.h"

namespace kiln::contraction {

/// All that the configurations' costs depend on, besides the target.
struct StreamedShape {
  StreamedShape(const StreamedProblem& problem, const Prologue& prologue);

  DType dtype;
  std::int64_t batch, m, n, k;
  /// For each weight: the bytes of its inputs, and its instructions, alone and as one of a pair.
  double bytes, instructions, paired_instructions;
};

/// See StreamedConfig in kernel_templates/kiln/contract/streamed.h.
struct StreamedConfig {
  Atom atom;
  std::int64_t tile_m;
  PatchShape patch;
  /// Of all the inputs, for a patch.
  std::int64_t patch_registers = 0, patch_loads = 0;
  /// What a patch takes in the ring: nothing, where it cannot be copied there.
  std::int64_t copied_bytes = 0;
  std::int64_t patches = 1;
  std::int64_t warps_n = 1, warps_k = 1;
  std::int64_t ahead = 1;
  std::int64_t steps = 1;
  std::int64_t split_k = 1;
  /// Whether the splits are the blocks of a cluster, which then needs no second kernel.
  bool is_clustered = false;
  std::int64_t k_tiles_per_split = 0;
  std::int64_t work_tiles = 0;
  /// How many blocks a multiprocessor is to hold at once.
  std::int64_t resident_blocks = 1;
  /// The time that the model expects, with split-K's reduction.
  double cycles = 0;

  /// As an option of "streamed.tile".
  std::string name() const;
  std::int64_t warps() const { return warps_n * warps_k; }
  std::int64_t threads() const { return 32 * warps(); }
  std::int64_t warp_n() const { return patches * 8 * patch.n; }
  std::int64_t tile_n() const { return warps_n * warp_n(); }
  std::int64_t step_k() const { return warps_k * 4 * patch.k; }
  std::int64_t tile_k() const { return steps * step_k(); }
  /// The rows that the atom multiplies, whether the tile has so many or not.
  std::int64_t atom_rows() const;
  /// Of the packs in which the rows are copied.
  std::int64_t row_width(DType dtype) const;
  std::int64_t stage_bytes(DType dtype) const;
  std::int64_t shared_bytes(DType dtype) const;
};

/// Nothing if there is none. On the host, it is that of the GPU which the host stands in for.
std::optional<StreamedConfig> cheapest_streamed_config(const StreamedProblem& problem,
                                                       const Prologue& prologue,
                                                       const Target& target);

StreamedConfig choose_streamed_config(const StreamedProblem& problem, const Prologue& prologue,
                                      const Planning& planning);

}  // namespace kiln::contraction
