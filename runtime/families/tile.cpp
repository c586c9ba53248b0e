// The planner of kernel_templates/kiln/tile.h.

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/families/kernel_writer.h"
#include "runtime/families/map.h"

namespace kiln {
namespace {

using Axes = std::vector<std::size_t>;

/// Below this, the whole problem is in flight at once, and a barrier only adds to its latency.
constexpr std::int64_t least_tiled_bytes = 128 << 10;
/// A side grows, an axis at a time, to this extent: then its last tile wastes little.
constexpr std::int64_t ample_extent = 256;
/// A side this short is one tile of exactly its extent, even in a dynamic kernel.
constexpr std::int64_t narrow_extent = 16;
constexpr std::int64_t staged_bytes = 32 << 10;

std::int64_t extent_of(const Dims& shape, const Axes& axes) {
  std::int64_t extent = 1;
  for (const std::size_t axis : axes) extent *= shape[axis];
  return extent;
}

/// Whether walking the space in the output's order would use only scraps of the input's sectors.
bool disagrees(const Dims& shape, const View& input) {
  const Axes order = axes_by_stride(shape, input);
  if (distinct_elements(shape, input) * 16 < element_count(shape))
    return false;  // It will be cached.
  std::int64_t shared_bytes = bytes_per_element(input.dtype);
  std::size_t next = shape.size();
  for (const std::size_t axis : order) {
    do --next;
    while (input.strides[next] == 0);
    if (axis != next) return shared_bytes < tune("SHARED", 64);
    shared_bytes *= shape[axis];
  }
  return false;
}

/// The axes that make up x and y, innermost first. A side stops growing at an axis that the other
/// has, since memory then runs on through the other side.
std::array<Axes, 2> choose_sides(const Dims& shape, const View& input) {
  std::array<Axes, 2> wanted = {Axes(shape.size()), axes_by_stride(shape, input)};
  std::iota(wanted[0].rbegin(), wanted[0].rend(), 0);
  std::array<Axes, 2> sides;
  const auto move = [&](std::size_t side) {
    sides.at(side).push_back(wanted.at(side).front());
    wanted.at(side).erase(wanted.at(side).begin());
  };
  // Short axes on which both agree go to x.
  while (wanted[0].front() == wanted[1].front() || input.strides[wanted[0].front()] == 0) {
    std::erase(wanted[1], wanted[0].front());
    move(0);
  }
  move(0);
  move(1);
  const auto can_grow = [&](std::size_t side) {
    return !wanted.at(side).empty() && extent_of(shape, sides.at(side)) < ample_extent &&
           std::ranges::count(sides.at(1 - side), wanted.at(side).front()) == 0;
  };
  while (can_grow(0) || can_grow(1))
    move(can_grow(0) && (!can_grow(1) || extent_of(shape, sides[0]) <= extent_of(shape, sides[1]))
             ? 0
             : 1);
  return sides;
}

/// The largest power of two, up to `most`, that pads the extent by no more than a quarter.
std::int64_t fit_tile(std::int64_t extent, std::int64_t most) {
  if (extent <= narrow_extent) return extent;
  auto size = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
  while (size > 2 * narrow_extent && round_up(extent, size) * 4 > extent * 5) size /= 2;
  return size;
}

/// An operand's layout, and the tile, from the side along which it is accessed.
struct Facing {
  const View& view;
  std::vector<Run> along, other, planes;
  std::int64_t tile_along, tile_other;

  /// Whether a tile is one stretch of memory.
  bool is_seamless() const {
    return along.size() == 1 && other.size() == 1 && along[0].extent == tile_along &&
           other[0].stride == tile_along;
  }

  bool takes(std::int64_t width) const {
    if (width == 1) return true;
    std::vector<Run> runs = along;
    if (is_seamless()) {
      runs[0].extent *= other[0].extent;
    } else {
      runs.insert(runs.end(), other.begin(), other.end());
    }
    runs.insert(runs.end(), planes.begin(), planes.end());
    if (planes[0].extent == 1) runs.back().stride = 0;
    return (is_seamless() ? tile_along * tile_other : tile_along) % width == 0 &&
           has_aligned_packs(view, runs, width);
  }

  std::int64_t widest(std::int64_t width) const {
    while (!takes(width)) width /= 2;
    return width;
  }
};

}  // namespace

std::optional<Kernel> plan_tiled_map(MapProblem problem, const Planning& planning) {
  Dims& shape = problem.shape;
  if (std::ranges::any_of(problem.inputs,
                          [](const Load& load) { return load.kind != Load::Kind::plain; }))
    return std::nullopt;
  const auto leader = std::ranges::find_if(
      problem.inputs, [&](const Load& load) { return disagrees(shape, load.view()); });
  if (leader == problem.inputs.end()) return std::nullopt;
  const std::int64_t leader_bytes = bytes_per_element(leader->view().dtype);
  if (element_count(shape) * leader_bytes < tune("LEAST", least_tiled_bytes)) return std::nullopt;

  const std::int64_t threads = tune("TT", 256);
  const auto [xs, ys] = choose_sides(shape, leader->view());
  const std::int64_t size_x = extent_of(shape, xs);
  const std::int64_t size_y = extent_of(shape, ys);
  // 16 elements to a thread, or 32 bytes; fewer if that would leave most of the GPU idle.
  std::int64_t area = threads * tune("PER", leader_bytes == 1 ? 32 : leader_bytes == 8 ? 8 : 16);
  if (element_count(shape) < 512 * area) area /= 4;
  const std::int64_t side = tune("SIDE", area > 4096 ? 128 : area > 1024 ? 64 : 32);
  std::int64_t tile_x = fit_tile(size_x, side);
  const std::int64_t tile_y = fit_tile(size_y, area / tile_x);
  tile_x = fit_tile(size_x, area / tile_y);
  const std::int64_t tiles = ceil_div(size_x, tile_x) * ceil_div(size_y, tile_y) *
                             (element_count(shape) / size_x / size_y);
  if (tiles * threads > UINT32_MAX) return std::nullopt;

  std::vector<bool> staged;
  std::int64_t room = staged_bytes;
  for (const Load& load : problem.inputs) {
    const bool suits =
        disagrees(shape, load.view()) &&
        std::ranges::count(axes_by_stride(shape, load.view()), ys[0]) > 0 &&
        std::abs(load.view().strides[ys[0]]) <= std::abs(leader->view().strides[ys[0]]);
    const std::int64_t needed = tile_x * tile_y * bytes_per_element(load.view().dtype);
    staged.push_back(suits && needed <= room);
    if (staged.back()) room -= needed;
  }

  Axes order;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (std::ranges::count(xs, axis) + std::ranges::count(ys, axis) == 0) order.push_back(axis);
  }
  const std::size_t y_begin = order.size();
  const std::size_t x_begin = y_begin + ys.size();
  order.insert(order.end(), ys.rbegin(), ys.rend());
  order.insert(order.end(), xs.rbegin(), xs.rend());
  reorder_axes(shape, problem.views(), order);
  const auto along_x = [&](const View& view) {
    return Facing{view,
                  runs_of(shape, view.strides, x_begin, shape.size()),
                  runs_of(shape, view.strides, y_begin, x_begin),
                  runs_of(shape, view.strides, 0, y_begin),
                  tile_x,
                  tile_y};
  };

  std::int64_t width = tune("WOUT", 16);
  for (const View* view : problem.views())
    width = std::min<std::int64_t>(width, widest_access / size_of(view->dtype));
  for (const View& view : problem.outputs) width = along_x(view).widest(width);

  KernelWriter writer(planning, fits_32_bits(shape, problem.views()));
  const auto direct = [&](const Facing& facing, bool is_input) {
    const Typed planes = writer.layout(facing.planes);
    const Typed y = writer.layout(facing.other);
    const Typed x = writer.layout(facing.along);
    const std::string_view element =
        is_input ? stored_name(facing.view.dtype) : short_name(facing.view.dtype);
    return Typed{fmt::format("Direct<{}{}, {}, {}, {}, {}>", is_input ? "const " : "", element,
                             facing.takes(width), planes.type, y.type, x.type),
                 fmt::format("{{{}, {}, {}, {}}}", writer.pointer(facing.view, element),
                             planes.value, y.value, x.value)};
  };
  std::vector arguments = {writer.index(size_x), writer.index(size_y),
                           writer.extent(ceil_div(size_x, tile_x)).text(),
                           writer.extent(ceil_div(size_y, tile_y)).text(),
                           writer.function(problem.expression, problem.inputs, problem.outputs)};
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    const View& view = problem.inputs[i].view();
    const Facing facing = along_x(view);
    const Typed source = direct(facing, true);
    if (!staged[i]) {
      arguments.push_back(source.text());
      continue;
    }
    const std::int64_t bytes = bytes_per_element(view.dtype);
    const std::int64_t load_width =
        Facing{view, facing.other, facing.along, facing.planes, tile_y, tile_x}.widest(
            std::min<std::int64_t>(widest_access / bytes,
                                   std::max<std::int64_t>(area / threads, 1)));
    // An odd number of words from line to line, unless packs run on from one line into the next.
    const std::int64_t word = ceil_div(4, bytes);
    const std::int64_t pitch =
        tile_y % load_width != 0 || tile_y <= word ? tile_y : (ceil_div(tile_y, word) | 1) * word;
    arguments.push_back(fmt::format("Staged<{}, {}, {}, {}, {}>{{{}}}", i, stored_name(view.dtype),
                                    load_width, pitch, source.type, source.value));
  }
  for (const View& view : problem.outputs) arguments.push_back(direct(along_x(view), false).text());

  const std::int64_t packs = ceil_div(tile_x * tile_y, threads * width);
  std::int64_t count = std::min(packs, tune("TC", width > 1 ? 4 : 8));
  while (packs % count != 0) --count;
  return writer.finish("tile", join(Dims{threads, tile_x, tile_y, width, count}), arguments,
                       linear_geometry(tiles, threads));
}

}  // namespace kiln
