#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/map/emit.h"
#include "runtime/families/map/resampled_load.h"
#include "runtime/families/map/stencil_writer.h"

namespace kiln {

Kernel emit_swaths(const MapProblem& problem, const SwathsConfig& config, bool narrow_indices,
                   const Planning& planning) {
  const Load& load = problem.inputs[config.input];
  const ResampledLoad resized(load, problem.shape);
  const std::int64_t planes = element_count(problem.shape) / resized.columns() / config.lines;
  const std::int64_t swaths = planes * config.swaths;
  KernelWriter writer(planning, narrow_indices);
  writer.mention(resized.name());
  const std::vector space = {writer.index(swaths),
                             writer.extent(config.lanes).value,
                             writer.extent(config.swaths).value,
                             writer.index(config.swath_lines),
                             writer.index(config.lines),
                             writer.index(resized.columns())};

  const Typed rule =
      write_stencil_rule(writer, config.down.sampling, compute_type(as_float(load.view().dtype)));
  const Typed across = resized.write_axes(writer, config.width, config.axis);
  const std::vector input = {writer.source(load.view()), rule.value,
                             writer.index(config.axis ? load.views[*config.axis + 1].offset : 0),
                             writer.index(config.down.stride), across.value};
  std::vector arguments = {
      fmt::format("SwathSpace<{}>{{{}}}", writer.index_type(), join(space)),
      fmt::format("SwathInput<{}, {}, {}, {}>{{{}}}", stored_name(load.view().dtype),
                  writer.index_type(), rule.type, across.type, join(input)),
      writer.function(problem.expression, problem.inputs, problem.outputs)};
  for (const Load& each : problem.inputs)
    arguments.push_back(&each == &load ? "FromSwath{}"
                                       : write_map_input(writer, problem, each, config.width));
  const std::string parameters = fmt::format("SwathsConfig<{}, {}, {}, {}>", config.threads,
                                             config.width, config.count, config.branches_at_edges);
  if (config.staged_swaths > 0) {
    const View& output = problem.outputs[0];
    arguments.insert(arguments.begin() + 1,
                     {writer.index(config.staged_swaths), writer.target(output)});
    Geometry geometry = linear_geometry(ceil_div(swaths, config.staged_swaths), config.threads);
    const std::int64_t elements = config.staged_swaths * config.swath_lines * resized.columns();
    geometry.shared_bytes = static_cast<std::uint32_t>(elements * bytes_per_element(output.dtype) +
                                                       std::int64_t{widest_access});
    return writer.finish("swaths", "staged_swaths", parameters, arguments, geometry);
  }
  for (const View& view : problem.outputs)
    arguments.push_back(
        writer.output(view, runs_of(problem.shape, view.strides), config.width).text());
  return writer.finish(
      "swaths", parameters, arguments,
      linear_geometry(ceil_div(swaths * config.lanes, config.threads), config.threads));
}

}  // namespace kiln
