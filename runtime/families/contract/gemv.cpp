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
/// Of a block's weights. On an H100, a decode step takes 1% longer with twice the first figure, and
/// no less with half. Every target has room for the second.
constexpr std::int64_t wanted_block_bytes = 32 << 10;
constexpr std::int64_t most_block_bytes = 46 << 10;

/// See GemvConfig in the template.
struct GemvConfig {
  explicit GemvConfig(const Gemm& gemm)
      : line_bytes(gemm.size(gemm.k) * bytes_per_element(gemm.dtype())),
        products(static_cast<std::int64_t>(gemm.products())),
        m(power_of_two_above(gemm.size(gemm.m))),
        packs(ceil_div(line_bytes / gemv_pack_bytes, most_gemv_threads)),
        threads(round_up(ceil_div(line_bytes / gemv_pack_bytes, std::max<std::int64_t>(packs, 1)),
                         64)) {}

  std::int64_t shared_bytes() const { return products * n * line_bytes; }

  std::int64_t line_bytes, products, m, packs, threads;
  std::int64_t n = 1;
};

/// As many rows of weights as fill the block's bytes, unless that leaves multiprocessors idle.
std::int64_t choose_n(GemvConfig config, std::int64_t extent, const Planning& planning) {
  Dims options;
  std::int64_t usual = 1;
  for (; config.m * config.products * config.n <= most_gemv_sums &&
         config.shared_bytes() <= most_block_bytes;
       config.n *= 2) {
    options.push_back(config.n);
    if (config.shared_bytes() <= wanted_block_bytes &&
        ceil_div(extent, config.n) >= planning.target.multiprocessors)
      usual = config.n;
  }
  return planning.tunables.choose("gemv.rows", usual, options);
}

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
      config.products * config.line_bytes > most_block_bytes ||
      config.m * config.packs > most_held_packs)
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
  config.n = choose_n(config, gemm.size(gemm.n), planning);
  const std::int64_t blocks = ceil_div(gemm.size(gemm.n), config.n);
  const Addressing rows = gemm.addressing(0);
  std::vector weights = {gemm.addressing(1).data()};
  if (gemm.twin) weights.push_back(gemm.of_twin().addressing(1).data());

  const Epilogue epilogue(gemm, 1, scratch);
  KernelWriter writer(planning, epilogue.fits_32_bits() && fits_32_bits(blocks * config.threads) &&
                                    rows.fits_32_bits() && gemm.addressing(1).fits_32_bits());
  writer.mention(short_name(gemm.dtype()));
  writer.leave_wait_to_template();
  const ProblemSizes sizes{1, gemm.size(gemm.m), gemm.size(gemm.n), gemm.size(gemm.k), 1, blocks};
  std::vector arguments = {sizes.write(writer).text(),
                           writer
                               .input(rows.data(), runs_without(gemm.shape, rows.data(), gemm.n),
                                      gemv_pack_bytes / bytes_per_element(gemm.dtype()))
                               .text(),
                           write_weights(writer, gemm, weights), writer.may_read_early(weights)};
  epilogue.write(writer, 1, arguments);

  Geometry geometry = linear_geometry(blocks, config.threads);
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes());
  const std::string parameters =
      fmt::format("GemvConfig<{}, {}>", short_name(gemm.dtype()),
                  join(Dims{config.threads, config.packs, config.m, config.n, config.products}));
  return {writer.finish("contract/gemv", "contract_gemv", parameters, arguments, geometry)};
}

}  // namespace kiln::contraction
