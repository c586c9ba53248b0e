#include "runtime/families/contract/gemv.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/problem_sizes.h"

namespace kiln::contraction {
namespace {

constexpr std::int64_t gemv_pack_bytes = 16;
constexpr std::int64_t most_gemv_rows = 4;
constexpr std::int64_t most_gemv_threads = 256;
/// Of one thread: the packs of the rows that it holds, and its sums.
constexpr std::int64_t most_held_packs = 8;
constexpr std::int64_t most_gemv_sums = 32;
/// A shorter row of weights leaves most of a block's threads idle.
constexpr std::int64_t least_line_bytes = 512;
/// Of a block's weights. On an H100, a decode step takes 1% longer with twice as many, and no less
/// with half.
constexpr std::int64_t gemv_block_bytes = 32 << 10;
/// Every block repeats a prologue, so its row must be short beside the block's weights.
constexpr std::int64_t most_prologue_bytes = gemv_block_bytes / 4;

/// See GemvConfig in the template.
struct GemvConfig {
  explicit GemvConfig(const Gemm& gemm)
      : line_bytes(gemm.size(gemm.k) * bytes_per_element(gemm.dtype())),
        products(static_cast<std::int64_t>(gemm.products())),
        m(power_of_two_above(gemm.size(gemm.m))),
        packs(std::max<std::int64_t>(ceil_div(line_bytes / gemv_pack_bytes, most_gemv_threads), 1)),
        threads(round_up(ceil_div(line_bytes / gemv_pack_bytes, packs), 64)) {
    // A reduction merges its waves in a tree.
    if (gemm.prologue) threads = power_of_two_above(threads);
  }

  std::int64_t weight_bytes() const { return products * n * line_bytes; }

  /// As many rows of weights as fill a block's bytes, unless that leaves multiprocessors idle.
  void choose_n(std::int64_t extent, const Target& target) {
    while (2 * m * products * n <= most_gemv_sums && 2 * weight_bytes() <= gemv_block_bytes &&
           ceil_div(extent, 2 * n) >= target.multiprocessors)
      n *= 2;
  }

  std::int64_t line_bytes, products, m, packs, threads;
  std::int64_t n = 1;
};

std::string write_weights(KernelWriter& writer, const Gemm& gemm, const std::vector<View>& views) {
  const std::int64_t width = gemv_pack_bytes / bytes_per_element(gemm.dtype());
  const std::int64_t stride = gemm.addressing(1).runs(gemm.n)[0].step[0];
  bool aligned = stride % width == 0;
  std::vector<std::string> data;
  for (const View& view : views) {
    aligned = aligned && starts_aligned(view, width);
    data.push_back(writer.source(view));
  }
  return fmt::format("GemvWeights<{}, {}, {}, {}>{{{{{}}}, {}}}", short_name(gemm.dtype()),
                     writer.index_type(), views.size(), aligned, join(data), writer.index(stride));
}

}  // namespace

bool allows_gemv(const Gemm& gemm) {
  if (!is_half(gemm.dtype()) && gemm.dtype() != DType::float32) return false;
  if (gemm.size(gemm.batch) > 1 || gemm.size(gemm.m) > most_gemv_rows) return false;
  const GemvConfig config(gemm);
  if (config.line_bytes % gemv_pack_bytes != 0 || config.line_bytes < least_line_bytes ||
      config.products * config.line_bytes > gemv_block_bytes ||
      config.m * config.packs > most_held_packs)
    return false;
  if (gemm.prologue && (config.m > 1 || config.line_bytes > most_prologue_bytes ||
                        gemm.addressing(0).data().buffer != shared_buffer))
    return false;
  const Addressing weights = gemm.addressing(1);
  const std::vector<StepRun> along_k = weights.runs(gemm.k);
  return !gemm.addressing(0).is_guarded() && !weights.is_guarded() && along_k.size() == 1 &&
         along_k[0].step[0] == 1 && weights.runs(gemm.n).size() == 1;
}

bool prefers_gemv(const Gemm& gemm, const Target& target) {
  return target.dependent_launch && allows_gemv(gemm);
}

Kernels plan_gemv(const Gemm& gemm, const Planning& planning, Scratch& scratch) {
  GemvConfig config(gemm);
  config.choose_n(gemm.size(gemm.n), planning.target);
  const std::int64_t blocks = ceil_div(gemm.size(gemm.n), config.n);
  const Addressing rows = gemm.addressing(0);
  std::vector weights = {gemm.addressing(1).data()};
  if (gemm.twin) weights.push_back(gemm.of_twin().addressing(1).data());

  const Epilogue epilogue(gemm, 1, scratch);
  std::optional<ReduceProblem> prologue = gemm.prologue;
  KernelWriter writer(planning,
                      epilogue.fits_32_bits() && fits_32_bits(blocks * config.threads) &&
                          rows.fits_32_bits() && gemm.addressing(1).fits_32_bits() &&
                          (!prologue || fits_32_bits(prologue->shape, prologue->views())));
  writer.mention(short_name(gemm.dtype()));
  writer.leave_wait_to_template();
  const ProblemSizes sizes{1, gemm.size(gemm.m), gemm.size(gemm.n), gemm.size(gemm.k), 1, blocks};
  const std::int64_t width = gemv_pack_bytes / bytes_per_element(gemm.dtype());
  std::vector arguments = {
      sizes.write(writer).text(),
      writer.input(rows.data(), runs_without(gemm.shape, rows.data(), gemm.n), width).text(),
      write_weights(writer, gemm, weights), writer.may_read_early(weights),
      fmt::format("[&]() KILN_INLINE {{{}}}",
                  prologue ? write_reduce_in_block(writer, *prologue, config.threads) : "")};
  epilogue.write(writer, 1, arguments);

  Geometry geometry = linear_geometry(blocks, config.threads);
  geometry.shared_bytes =
      static_cast<std::uint32_t>(config.weight_bytes() + (prologue ? config.line_bytes : 0));
  const std::string parameters =
      fmt::format("GemvConfig<{}, {}, {}>", short_name(gemm.dtype()),
                  join(Dims{config.threads, config.packs, config.m, config.n, config.products}),
                  prologue.has_value());
  return {writer.finish("contract/gemv", "contract_gemv", parameters, arguments, geometry)};
}

}  // namespace kiln::contraction
