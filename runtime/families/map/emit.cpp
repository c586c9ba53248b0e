#include "runtime/families/map/emit.h"

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/load_writer.h"
#include "runtime/families/map/resampled_load.h"

namespace kiln {
namespace {

std::string write_map_output(KernelWriter& writer, const MapProblem& problem, std::size_t output,
                             std::int64_t width) {
  const View& view = problem.outputs[output];
  const std::vector<Run> runs = runs_of(problem.shape, view.strides);
  if (problem.expression.shifts.empty()) return writer.output(view, runs, width).text();
  const std::string data = writer.target(view);
  const Typed layout = writer.layout(runs);
  writer.include("shifted");
  return fmt::format("ShiftedOutput<{}, {}, {}>{{{{{}, {}}}, {}}}", short_name(view.dtype),
                     layout.type, writer.index_type(), data, layout.value,
                     writer.index(problem.expression.shifts[output].stride));
}

}  // namespace

std::string write_map_input(KernelWriter& writer, const MapProblem& problem, const Load& load,
                            std::int64_t width) {
  if (load.kind != Load::Kind::resampled)
    return write_load(writer, load, problem.shape, width).text();
  return ResampledLoad(load, problem.shape).write(writer, width, problem.expression.numbers).text();
}

Kernel emit_map(const MapProblem& problem, const MapConfig& config, bool narrow_indices,
                const Planning& planning) {
  const std::int64_t size = element_count(problem.shape);
  const bool scatters = !problem.expression.shifts.empty();
  const auto [threads, width, count] = config;
  KernelWriter writer(planning, narrow_indices);
  if (scatters) writer.mention("scatter");
  for (const Load& load : problem.inputs) {
    if (load.kind == Load::Kind::resampled)
      writer.mention(ResampledLoad(load, problem.shape).name());
  }
  std::vector arguments = {writer.index(size),
                           writer.function(problem.expression, problem.inputs, problem.outputs)};
  for (const Load& load : problem.inputs)
    arguments.push_back(write_map_input(writer, problem, load, width));
  for (std::size_t output = 0; output < problem.outputs.size(); ++output)
    arguments.push_back(write_map_output(writer, problem, output, width));

  const bool ragged = planning.exact || scatters ? size % width != 0 : width > 1;
  return writer.finish("map", fmt::format("{}, {}, {}, {}", threads, width, count, ragged),
                       arguments,
                       linear_geometry(ceil_div(size, threads * width * count), threads));
}

}  // namespace kiln
