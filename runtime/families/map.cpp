#include "runtime/families/map.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/families/kernel_writer.h"
#include "runtime/families/space.h"

namespace kiln {
namespace {

constexpr std::int64_t threads = 256;
/// Keeps grid x block below 2^32, as HIP needs. A problem with 32-bit indices never gets here.
constexpr std::int64_t most_blocks = std::int64_t{1} << 23;

/// As many elements as make 16 bytes of the widest operand, if the outputs can take them whole.
std::int64_t choose_width(const MapProblem& problem) {
  std::int64_t widest = 1;
  for (const View& view : problem.outputs) widest = std::max(widest, bytes_per_element(view.dtype));
  for (const View& view : problem.inputs) {
    if (runs_of(problem.shape, view.strides)[0].stride != 0)
      widest = std::max(widest, bytes_per_element(view.dtype));
  }
  std::int64_t width = static_cast<std::int64_t>(widest_access) / widest;
  for (const View& view : problem.outputs) {
    while (!has_aligned_packs(view, runs_of(problem.shape, view.strides), width)) width /= 2;
  }
  return width;
}

/// Enough packs to a thread that its loads in flight cover the memory's latency. On an H100, more
/// than 16 bytes is slightly slower.
std::int64_t choose_count(const MapProblem& problem, std::int64_t width) {
  std::int64_t bytes = 0;
  for (const View& view : problem.inputs) {
    const bool streams = std::ranges::count(view.strides, 0) == 0;
    if (streams) bytes += width * bytes_per_element(view.dtype);
  }
  // With only stores to wait for, a second pack pays for the thread's start.
  if (bytes == 0) bytes = ceil_div(width * bytes_per_element(problem.outputs[0].dtype), 2);
  return std::min<std::int64_t>(ceil_div(widest_access, bytes), 8);
}

}  // namespace

Kernel plan_map(MapProblem problem, const Planning& planning) {
  std::vector<View*> views;
  for (View& view : problem.outputs) views.push_back(&view);
  for (View& view : problem.inputs) views.push_back(&view);
  simplify_space(problem.shape, views);

  const Dims& shape = problem.shape;
  const std::int64_t size = element_count(shape);
  const std::int64_t width = choose_width(problem);
  const std::int64_t count = choose_count(problem, width);

  KernelWriter writer(planning, fits_32_bits(shape, views));
  std::vector arguments = {writer.index(size),
                           writer.function(problem.expression, problem.inputs, problem.outputs)};
  for (const View& view : problem.inputs)
    arguments.push_back(writer.input(view, runs_of(shape, view.strides), width));
  for (const View& view : problem.outputs)
    arguments.push_back(writer.output(view, runs_of(shape, view.strides)));

  const auto blocks =
      static_cast<std::uint32_t>(std::min(ceil_div(size, threads * width * count), most_blocks));
  const bool ragged = planning.exact ? size % width != 0 : width > 1;
  return writer.finish(
      "map", fmt::format("{}, {}, {}, {}", threads, width, count, ragged), arguments,
      {.grid = {blocks, 1, 1}, .block = {static_cast<std::uint32_t>(threads), 1, 1}});
}

}  // namespace kiln
