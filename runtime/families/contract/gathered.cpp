#include "runtime/families/contract/gathered.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/operand_layout.h"

namespace kiln::contraction {
namespace {

/// As in kernel_templates/kiln/contract/gathered.h.
constexpr std::int64_t gathered_warps = 8;
constexpr std::int64_t gathered_rows = 32 * gathered_warps;
/// The kernel unrolls all of k.
constexpr std::int64_t most_gathered_k = 256;

// Rules of thumb for an H100.

/// Blocks get more rows, which spreads the cost of loading B, while so many are left for each
/// multiprocessor.
constexpr std::int64_t wanted_blocks_each = 6;
constexpr std::int64_t most_turns = 8;
/// With fewer, the tiled kernels' smaller blocks fill the GPU better.
constexpr std::int64_t least_gathered_m = 4096;
/// Beyond it, a load for each element of each window costs more than an unfolded copy.
constexpr std::int64_t most_k_beside_unfolding = 64;

}  // namespace

bool can_gather(const Gemm& gemm, const Target& target) {
  Scratch trial(0);
  return target.matrix.mma && is_half(gemm.dtype()) && gemm.size(gemm.batch) == 1 &&
         gemm.size(gemm.k) <= most_gathered_k && !packed_copy(gemm.aligned(), 0, trial);
}

bool prefers_gathered(const Gemm& gemm, bool unfolding_pays, const Target& target) {
  return !target.matrix.need_tuning && gemm.size(gemm.m) >= least_gathered_m &&
         (!unfolding_pays || gemm.size(gemm.k) <= most_k_beside_unfolding);
}

Kernels plan_gathered(const Gemm& gemm, const Planning& planning, Scratch& scratch) {
  const std::int64_t m = gemm.size(gemm.m);
  const std::int64_t n = gemm.size(gemm.n);
  const std::int64_t k = gemm.size(gemm.k);
  const std::int64_t tile_n = round_up(n, 32) < round_up(n, 64) ? 32 : 64;
  const std::int64_t tiles_n = ceil_div(n, tile_n);
  const std::int64_t rows =
      gathered_rows *
      std::clamp<std::int64_t>(ceil_div(m, gathered_rows) * tiles_n /
                                   (wanted_blocks_each * planning.target.multiprocessors),
                               1, most_turns);
  const std::int64_t work_tiles = ceil_div(m, rows) * tiles_n;
  const std::int64_t threads = gathered_warps * planning.target.wave_size;

  const Addressing a = gemm.addressing(0);
  const Addressing b = gemm.addressing(1);
  const Epilogue epilogue(gemm, 1, scratch);
  KernelWriter writer(planning, epilogue.fits_32_bits() && fits_32_bits(work_tiles * threads) &&
                                    a.fits_32_bits() && b.fits_32_bits());
  writer.mention(short_name(gemm.dtype()));
  const std::vector sizes = {writer.index(m), writer.index(n), writer.index(k)};
  std::vector arguments = {fmt::format("ProblemShape<{}>{{1, {}, 1, {}}}", writer.index_type(),
                                       join(sizes), writer.index(work_tiles)),
                           writer.index(rows), a.write(writer, {}, gemm.m, gemm.k),
                           b.write(writer, {}, gemm.n, gemm.k)};
  const std::int64_t width = epilogue.width_within(n);
  epilogue.write(writer, width, arguments);

  Geometry geometry = linear_geometry(work_tiles, threads);
  // The tile of B, each warp's sums, and a location of 64-bit indices for each k.
  const std::int64_t location_bytes = 8 * std::ssize(a.step(0));
  geometry.shared_bytes = static_cast<std::uint32_t>(
      tile_n * (2 * round_up(k, 64) + gathered_warps * 16 * 4) + round_up(k, 16) * location_bytes);
  writer.keep_resident(2);
  return {writer.finish("contract/gathered", "contract_gathered",
                        join(Dims{tile_n, round_up(k, 16), width}), arguments, geometry)};
}

}  // namespace kiln::contraction
