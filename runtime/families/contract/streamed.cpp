#include "runtime/families/contract/streamed.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/candidates.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/problem_sizes.h"
#include "runtime/families/contract/streamed_cost.h"

namespace kiln {
namespace {

using contraction::Prologue;
using contraction::PrologueInput;

bool is_narrow(const StreamedProblem& problem, const Prologue& prologue) {
  return prologue.inputs()[0].bits < 8 * bytes_per_element(problem.dtype());
}

/// The costs were fitted on layers, and know nothing of the direct kernel. So weights that are not
/// narrow must be the larger operand, and a batch must have matrices that fill a warp's step.
bool is_like_a_layer(const StreamedProblem& problem, const Prologue& prologue) {
  constexpr std::int64_t least_n = 16;
  constexpr std::int64_t least_k = 64;
  if (prologue.inputs()[0].memory.is_iota()) return false;
  const bool fills_step = problem.size(problem.n) >= least_n && problem.size(problem.k) >= least_k;
  return is_narrow(problem, prologue)
             ? fills_step || problem.size(problem.batch) == 1
             : fills_step && problem.size(problem.n) >= least_n * problem.size(problem.m);
}

std::string_view stream_of(Atom atom) {
  return atom == Atom::wgmma ? "WarpgroupStream" : atom == Atom::mma ? "MmaStream" : "FmaStream";
}

bool operands_fit_32_bits(const StreamedProblem& problem, const Prologue& prologue) {
  const auto fits = [&](const Dims& strides, std::int64_t origin) {
    return fits_32_bits(reach_of(problem.shape, strides).size() + std::abs(origin));
  };
  return fits_32_bits(problem.size({0, problem.m.end}) * problem.size(problem.k)) &&
         fits(problem.rows.strides, 0) &&
         std::ranges::all_of(prologue.inputs(), [&](const PrologueInput& input) {
           return fits(input.strides, input.origin);
         });
}

}  // namespace

std::vector<View*> StreamedProblem::views() {
  std::vector<View*> all = {&rows};
  for (std::vector<Load>* loads : {&prologue_inputs, &inputs}) {
    for (Load& load : *loads) {
      for (View& view : load.views) all.push_back(&view);
    }
  }
  for (View& view : outputs) all.push_back(&view);
  return all;
}

bool streaming_pays(const StreamedProblem& problem, const ContractProblem& plain,
                    const Target& target) {
  const bool is_float32_or_less = compute_type(problem.dtype()) == DType::float32;
  if (!is_float32_or_less || problem.size(problem.k) == 1) return false;
  const Prologue prologue(problem);
  if (!is_like_a_layer(problem, prologue)) return false;
  const auto config = cheapest_streamed_config(problem, prologue, target);
  if (!config) return false;
  // With one tile of rows, each weight is computed once either way, and fewer bytes move.
  if (is_narrow(problem, prologue) && problem.size(problem.m) <= config->tile_m) return true;
  return config->cycles < contraction::storing_cycles({problem, prologue}, target) +
                              contraction::usual_cycles(contraction::Gemm(plain), target);
}

Kernels plan_streamed(const StreamedProblem& problem, const Planning& planning, Scratch& scratch) {
  const Prologue prologue(problem);
  const contraction::StreamedConfig config = choose_streamed_config(problem, prologue, planning);
  ContractProblem product{.shape = problem.shape,
                          .kept = problem.k.begin,
                          .inputs = problem.inputs,
                          .outputs = problem.outputs,
                          .expression = problem.expression};
  for (GemmOperand& operand : product.operands) operand.tensor.view.dtype = problem.dtype();
  const std::int64_t cluster = config.is_clustered ? config.split_k : 1;
  const contraction::Epilogue epilogue(product, config.split_k / cluster, scratch);
  // A thread adds up each warp's sums, so it takes no more outputs than it must.
  std::int64_t width = epilogue.width_within(problem.size(problem.n));
  while (width > 1 && width * config.threads() > config.tile_m * config.tile_n() / cluster)
    width /= 2;

  KernelWriter writer(planning, epilogue.fits_32_bits() &&
                                    fits_32_bits(config.work_tiles * config.threads()) &&
                                    operands_fit_32_bits(problem, prologue));
  writer.mention(name_of(config.atom));
  writer.mention(short_name(problem.dtype()));
  if (config.atom == Atom::wgmma) writer.include("contract/streamed_wgmma");
  if (config.is_clustered) writer.include("contract/streamed_cluster");
  if (planning.target.matrix.mma) writer.keep_resident(config.resident_blocks);
  const Typed sizes =
      contraction::ProblemSizes{problem.size(problem.batch), problem.size(problem.m),
                                problem.size(problem.n),     problem.size(problem.k),
                                config.k_tiles_per_split,    config.work_tiles}
          .write(writer);
  std::vector weights = {prologue.write(writer)};
  for (const PrologueInput& input : prologue.inputs()) {
    const bool has_ring = weights.size() == 1 && config.copied_bytes > 0;
    weights.push_back(
        contraction::PatchLayout(problem, input, config.patch).write(writer, has_ring));
  }
  std::vector arguments = {
      sizes.text(),
      writer
          .input(problem.rows, runs_without(problem.shape, problem.rows, problem.n),
                 config.row_width(problem.dtype()))
          .text(),
      fmt::format("computed({})", join(weights, ",\n      "))};
  std::vector<View> read;
  for (const Load& load : problem.prologue_inputs) read.push_back(load.view());
  arguments.push_back(writer.may_read_early(read));
  writer.leave_wait_to_template();
  writer.spread_blocks();
  epilogue.write(writer, width, arguments);

  const std::string parameters = fmt::format(
      "StreamedConfig<{}, {}, {}, {}, {}>", stream_of(config.atom), short_name(problem.dtype()),
      join(Dims{config.tile_m, config.patch.n, config.patch.k, config.patches, config.warps_n,
                config.warps_k, config.ahead, config.steps, width}),
      problem.size(problem.k) % (4 * config.patch.k) != 0,
      config.is_clustered ? fmt::format("ClusteredSplits<{}>", cluster) : "LoneBlock");
  Geometry geometry = linear_geometry(config.work_tiles, config.threads());
  geometry.cluster[0] = static_cast<std::uint32_t>(cluster);
  geometry.shared_bytes = static_cast<std::uint32_t>(config.shared_bytes(problem.dtype()));
  Kernels kernels = {
      writer.finish("contract/streamed", "contract_streamed", parameters, arguments, geometry)};
  epilogue.append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln
