#include "runtime/families/reduce/reduce.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/families/reduce/emit.h"
#include "runtime/families/reduce/outer.h"
#include "runtime/families/space.h"

namespace kiln {
namespace {

/// Below this, uncoalesced loads cost less than the launch of a copy. Fitted on an H100.
constexpr std::int64_t least_recopied_elements = 1 << 18;

}  // namespace

std::vector<View*> ReduceProblem::views() {
  std::vector<View*> all;
  for (Load& load : inputs) {
    for (View& view : load.views) all.push_back(&view);
  }
  for (View& view : outputs) all.push_back(&view);
  return all;
}

bool ReduceProblem::is_per_row(const View& view) const {
  return std::ranges::all_of(axes, [&](std::int64_t axis) {
    return shape[static_cast<std::size_t>(axis)] == 1 ||
           view.strides[static_cast<std::size_t>(axis)] == 0;
  });
}

bool suits_one_kernel(ReduceProblem problem, const Target& target) {
  const std::size_t sweeps = ReduceSweeps(problem).count;
  if (sweeps == 1) return true;
  put_reduced_axes_last(problem);
  return default_reduce_config(reduce_shape_of(in_strips(std::move(problem)), sweeps), target)
      .holds_rows();
}

std::vector<std::size_t> uncoalesced_inputs(const ReduceProblem& problem) {
  const auto output = std::ranges::find_if(
      problem.outputs, [&](const View& view) { return !problem.is_per_row(view); });
  const std::int64_t size = element_count(problem.shape);
  if (output == problem.outputs.end() || size < least_recopied_elements) return {};
  const std::size_t innermost = axes_by_stride(problem.shape, *output)[0];
  if (output->strides[innermost] != row_major_strides(problem.shape)[innermost]) return {};
  std::vector<std::size_t> inputs;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    const View& input = problem.inputs[i].view();
    if (problem.inputs[i].is_plain() && !input.is_iota() &&
        distinct_elements(problem.shape, input) == size &&
        axes_by_stride(problem.shape, input)[0] != innermost)
      inputs.push_back(i);
  }
  return inputs;
}

std::string write_reduce_in_block(KernelWriter& writer, ReduceProblem problem,
                                  std::int64_t threads) {
  put_reduced_axes_last(problem);
  const ReduceSweeps sweeps(problem);
  const ReduceShape shape = reduce_shape_of(problem, sweeps.count);
  const ReduceConfig config{.threads = threads,
                            .lanes = threads,
                            .rows_per_block = 1,
                            .count = ceil_div(shape.length, shape.width * threads),
                            .hold = ReduceConfig::Hold::registers,
                            .segment = shape.length};
  return emit_reduce_in_block(writer,
                              {problem, sweeps, writer.index_type() == "i32", shape, config});
}

std::vector<Kernel> plan_reduce(ReduceProblem problem, const Planning& planning, Scratch& scratch) {
  put_reduced_axes_last(problem);
  const bool narrow_indices =
      fits_32_bits(problem.shape, problem.views()) && fits_32_bits(problem.inputs);
  if (const std::optional<OuterReduce> outer = choose_outer_reduce(problem, planning)) {
    return {emit_reduce(
        {outer->problem, ReduceSweeps(outer->problem), narrow_indices, outer->shape, outer->config},
        planning)};
  }
  const ReduceProblem swept = in_strips(problem);
  const ReduceSweeps sweeps(swept);
  const ReduceShape shape = reduce_shape_of(swept, sweeps.count);
  const ConfiguredReduce first{swept, sweeps, narrow_indices, shape,
                               choose_reduce_config(shape, planning)};
  const std::int64_t segments = first.config.segments();
  if (segments == first.config.cluster()) return {emit_reduce(first, planning)};

  const ReduceShape merged = merge_shape_of(shape, segments);
  Partials partials{.row_stride = merged.is_across() ? 1 : segments,
                    .segment_stride = merged.is_across() ? merged.rows : 1};
  for (const std::size_t term : sweeps.reductions_of(0)) {
    partials.views[term] =
        scratch.allocate(DType::uint8, {merged.rows * segments * accumulator_bytes});
  }
  const ReduceSweeps merging(problem);
  const ConfiguredReduce second{problem, merging, narrow_indices, merged,
                                merge_config(merged, planning.target)};
  return {emit_partial_reduce(first, partials, planning), emit_merge(second, partials, planning)};
}

}  // namespace kiln
