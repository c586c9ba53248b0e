// The configurations of the streamed kernel, and their costs. Like any other of a product, they
// depend on no address and on no mode.
#pragma once

#include "runtime/families/atom.h"
#include "runtime/families/contract/patch.h"

namespace kiln::contraction {

/// See StreamedConfig in kernel_templates/kiln/contract/streamed.h.
struct StreamedConfig {
  Atom atom;
  std::int64_t tile_m;
  PatchShape patch;
  /// What a patch takes in the ring: nothing where the target has no asynchronous copies.
  std::int64_t copied_bytes = 0;
  std::int64_t strips = 1;
  std::int64_t warps_n = 1, warps_k = 1;
  std::int64_t ahead = 1;
  std::int64_t steps = 1;
  std::int64_t split_k = 1;
  std::int64_t k_tiles_per_split = 0;
  std::int64_t work_tiles = 0;
  /// How many blocks a multiprocessor has the registers for.
  std::int64_t resident_blocks = 1;
  /// The time that the model expects, with split-K's reduction.
  double cycles = 0;

  /// As an option of "streamed.tile".
  std::string name() const;
  std::int64_t threads() const { return 32 * warps_n * warps_k; }
  std::int64_t warp_n() const { return strips * 8 * patch.n; }
  std::int64_t tile_n() const { return warps_n * warp_n(); }
  std::int64_t step_k() const { return warps_k * 4 * patch.k; }
  std::int64_t tile_k() const { return steps * step_k(); }
  std::int64_t stage_bytes(DType dtype) const;
  std::int64_t shared_bytes(DType dtype) const;
};

/// The cycles of the one that is chosen unless a tuning says otherwise. Nothing if there is none.
std::optional<double> streamed_cycles(const StreamedProblem& problem, const Prologue& prologue,
                                      const Target& target);

StreamedConfig choose_streamed_config(const StreamedProblem& problem, const Prologue& prologue,
                                      const Planning& planning);

}  // namespace kiln::contraction
