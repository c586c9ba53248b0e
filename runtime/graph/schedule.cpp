#include "runtime/graph/schedule.h"

#include <algorithm>
#include <map>

#include "runtime/core/layout.h"
#include "runtime/families/map.h"
#include "runtime/graph/fuser.h"

namespace kiln::graph {
namespace {

View view_of(const TensorSpec& spec, std::size_t buffer, Variant variant) {
  const std::size_t align = variant == Variant::any_alignment ? size_of(spec.dtype) : spec.align;
  return {spec.dtype, buffer, align, -reach_of(spec).begin, spec.strides};
}

bool same_elements(const Dims& shape, const View& a, const View& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.offset == b.offset && size_of(a.dtype) == size_of(b.dtype);
}

}  // namespace

Schedule schedule(const Program& program, const Target& target, Variant variant) {
  const Graph& graph = program.graph;
  Placements placements(graph.size());
  for (Value value = 0; value < graph.size(); ++value) {
    if (const auto* input = std::get_if<Input>(&graph[value].what))
      placements[value] = view_of(input->spec, input->index, variant);
  }
  std::map<Dims, std::vector<std::size_t>> outputs_by_shape;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) {
    if (element_count(program.outputs[i].shape) > 0)
      outputs_by_shape[program.outputs[i].shape].push_back(i);
  }

  Schedule schedule;
  std::vector<std::size_t> written;
  for (const auto& [shape, outputs] : outputs_by_shape) {
    Fuser fuser(graph, placements);
    std::vector<View> views;
    for (const std::size_t output : outputs) {
      fuser.add_result(program.results[output], program.outputs[output].dtype);
      views.push_back(view_of(program.outputs[output], program.inputs.size() + output, variant));
    }
    for (const View& input : fuser.inputs()) {
      for (const std::size_t output : written) schedule.conflicts.emplace(input.buffer, output);
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        if (!same_elements(shape, input, views[i]))
          schedule.conflicts.emplace(input.buffer, outputs[i]);
      }
    }
    written.insert(written.end(), outputs.begin(), outputs.end());
    schedule.groups.push_back(fuser.steps());
    schedule.kernels.push_back(plan_map({shape, fuser.inputs(), views, fuser.expression()},
                                        {target, variant == Variant::exact}));
  }
  return schedule;
}

}  // namespace kiln::graph
