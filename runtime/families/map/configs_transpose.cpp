// The rules for kernel_templates/kiln/transpose.h. Every figure in them was fitted on an H100.

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/families/access.h"
#include "runtime/families/map/configs.h"
#include "runtime/families/occupancy.h"

namespace kiln {
namespace {

/// Below this, the whole problem is in flight at once, and a barrier only adds to its latency.
constexpr std::int64_t least_transposed_bytes = 128 << 10;

/// Whether the input's loads would be uncoalesced if the space were walked in the output's order.
bool is_uncoalesced(const Dims& shape, const View& input) {
  // An input whose elements are each read more often than this comes from the cache.
  constexpr std::int64_t most_uncached_reads = 16;
  if (distinct_elements(shape, input) * most_uncached_reads < element_count(shape)) return false;
  std::int64_t contiguous_bytes = bytes_per_element(input.dtype);
  std::size_t next = shape.size();
  for (const std::size_t axis : axes_by_stride(shape, input)) {
    do --next;
    while (input.strides[next] == 0);
    if (axis != next) return contiguous_bytes < 2 * memory_sector_bytes;
    contiguous_bytes *= shape[axis];
  }
  return false;
}

class TransposeRules {
 public:
  /// `leader` is the input that y is chosen for.
  TransposeRules(MapProblem problem, const View& leader)
      : problem_(std::move(problem)), leader_(leader) {}

  /// Nothing if there would be more tiles than a grid holds.
  std::optional<TransposeConfig> configure(const Planning& planning) {
    const auto [xs, ys] = choose_sides();
    config_.size_x = extent_of(xs);
    config_.size_y = extent_of(ys);
    choose_tile(planning);
    choose_staged_inputs(ys[0]);
    order_axes(ys, xs);
    choose_packs();
    lay_out_shared_memory();

    const std::int64_t shifted = config_.size_x + std::max<std::int64_t>(config_.halo - 1, 0);
    config_.tiles_x = ceil_div(shifted, config_.tile.x);
    config_.tiles_y = ceil_div(config_.size_y, config_.tile.y);
    const std::int64_t planes = element_count(problem_.shape) / config_.size_x / config_.size_y;
    const std::int64_t tiles = config_.tiles_x * config_.tiles_y * planes;
    config_.geometry = linear_geometry(tiles, threads_);
    if (config_.geometry.grid[0] != tiles) return std::nullopt;
    return config_;
  }

 private:
  using Axes = std::vector<std::size_t>;

  /// A side grows, an axis at a time, to this many elements: then its last tile wastes little.
  static constexpr std::int64_t ample_extent = 256;
  /// A side of so few elements is one tile of exactly its extent, even in a dynamic kernel.
  static constexpr std::int64_t narrow_extent = 16;
  /// Of a block's staged elements. A halo adds at most a quarter to that, and padding takes no more
  /// than is then left of the static limit.
  static constexpr std::int64_t staged_bytes = 32 << 10;
  /// The width of a bank of shared memory, on every target.
  static constexpr std::int64_t bank_bytes = 4;

  std::int64_t extent_of(const Axes& axes) const {
    std::int64_t extent = 1;
    for (const std::size_t axis : axes) extent *= problem_.shape[axis];
    return extent;
  }

  /// The axes that make up x and y, innermost first. A side stops growing at an axis that the other
  /// has, since memory then runs on through the other side.
  std::array<Axes, 2> choose_sides() const {
    std::array<Axes, 2> wanted = {Axes(problem_.shape.size()),
                                  axes_by_stride(problem_.shape, leader_)};
    std::iota(wanted[0].rbegin(), wanted[0].rend(), 0);
    std::array<Axes, 2> sides;
    const auto grow = [&](std::size_t side) {
      sides.at(side).push_back(wanted.at(side).front());
      wanted.at(side).erase(wanted.at(side).begin());
    };
    // Short axes on which both agree go to x.
    while (wanted[0].front() == wanted[1].front() || leader_.strides[wanted[0].front()] == 0) {
      std::erase(wanted[1], wanted[0].front());
      grow(0);
    }
    grow(0);
    grow(1);
    const auto can_grow = [&](std::size_t side) {
      return !wanted.at(side).empty() && extent_of(sides.at(side)) < ample_extent &&
             std::ranges::count(sides.at(1 - side), wanted.at(side).front()) == 0;
    };
    while (can_grow(0) || can_grow(1))
      grow(can_grow(0) && (!can_grow(1) || extent_of(sides[0]) <= extent_of(sides[1])) ? 0 : 1);
    return sides;
  }

  /// The largest power of two, up to `most`, that pads the extent by no more than a quarter.
  static std::int64_t fit_side(std::int64_t extent, std::int64_t most) {
    if (extent <= narrow_extent) return extent;
    auto size = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
    while (size > 2 * narrow_extent && round_up(extent, size) * 4 > extent * 5) size /= 2;
    return size;
  }

  void choose_tile(const Planning& planning) {
    // A thread's elements in a small tile, which is about 32 by 32, and in a large one of 64 by 64.
    constexpr std::int64_t few_elements = 4;
    constexpr std::int64_t many_elements = 16;
    constexpr std::int64_t least_tiles_per_multiprocessor = 4;
    const bool narrow_bytes =
        bytes_per_element(leader_.dtype) == 1 && config_.size_y <= narrow_extent;
    threads_ = planning.tunables.choose("tile.threads", narrow_bytes ? 128 : 256, {128, 256});
    const bool fills_gpu =
        element_count(problem_.shape) / (threads_ * many_elements) >=
        least_tiles_per_multiprocessor * rounded_multiprocessors(planning.target);
    thread_elements_ = planning.tunables.choose(
        "tile.elements", fills_gpu ? many_elements : few_elements, {few_elements, many_elements});
    const std::int64_t area = threads_ * thread_elements_;
    const std::int64_t square_side = thread_elements_ == many_elements ? 64 : 32;
    config_.tile.y = fit_side(config_.size_y, area / fit_side(config_.size_x, square_side));
    config_.tile.x = fit_side(config_.size_x, area / config_.tile.y);
  }

  /// The inputs that run along y as closely as the leader does, while there is room.
  void choose_staged_inputs(std::size_t first_of_y) {
    std::int64_t room = staged_bytes;
    for (const Load& load : problem_.inputs) {
      const View& view = load.view();
      const std::int64_t stride = std::abs(view.strides[first_of_y]);
      const std::int64_t needed = config_.tile.x * config_.tile.y * bytes_per_element(view.dtype);
      const bool staged = stride != 0 && stride <= std::abs(leader_.strides[first_of_y]) &&
                          needed <= room && is_uncoalesced(problem_.shape, view);
      config_.staging.push_back(staged ? std::optional(TransposeConfig::Staging()) : std::nullopt);
      if (staged) room -= needed;
    }
  }

  void order_axes(const Axes& ys, const Axes& xs) {
    Axes& order = config_.axis_order;
    for (std::size_t axis = 0; axis < problem_.shape.size(); ++axis) {
      if (std::ranges::count(xs, axis) + std::ranges::count(ys, axis) == 0) order.push_back(axis);
    }
    config_.tile.y_begin = order.size();
    config_.tile.x_begin = order.size() + ys.size();
    order.insert(order.end(), ys.rbegin(), ys.rend());
    order.insert(order.end(), xs.rbegin(), xs.rend());
    reorder_axes(problem_.shape, problem_.views(), order);
  }

  TileAccess along_x(const View& view) const {
    return TileAccess::along_x(problem_.shape, view, config_.tile);
  }

  void choose_packs() {
    // The lines of a narrow tile are not padded, so wide packs of bytes would cause bank conflicts.
    const bool narrow_bytes =
        config_.tile.y <= narrow_extent && bytes_per_element(leader_.dtype) == 1;
    const auto pack_bytes = narrow_bytes ? bank_bytes : static_cast<std::int64_t>(widest_access);
    std::int64_t allowed = pack_bytes;
    for (const View* view : problem_.views())
      allowed = std::min(allowed, ceil_div(pack_bytes, bytes_per_element(view->dtype)));
    std::int64_t width = allowed;
    for (const View& view : problem_.outputs) width = along_x(view).widest_aligned(width);

    // Stores of less than a word are slow, so long rows shift until wider ones are aligned.
    constexpr std::int64_t shifted_pack_bytes = 8;
    constexpr std::int64_t least_shifted_extent = 128;
    const View& lead = problem_.outputs[0];
    const std::int64_t bytes = bytes_per_element(lead.dtype);
    const std::int64_t shifted = std::min(allowed, shifted_pack_bytes / bytes);
    if (width * bytes < bank_bytes && shifted > 1 && problem_.outputs.size() == 1 &&
        config_.size_x >= least_shifted_extent && along_x(lead).is_adjacent(shifted))
      config_.halo = width = shifted;
    config_.width = width;

    const std::int64_t most_packs_in_flight = width > 1 ? 4 : 8;
    const std::int64_t packs = ceil_div(config_.tile.x * config_.tile.y, threads_ * width);
    config_.count = std::min(packs, most_packs_in_flight);
    while (packs % config_.count != 0) --config_.count;
  }

  /// Of a staged input in shared memory, as Staged declares it.
  std::int64_t array_bytes(const View& view, std::int64_t pitch) const {
    return round_up((config_.tile.x + config_.halo) * pitch * bytes_per_element(view.dtype), 16);
  }

  void lay_out_shared_memory() {
    std::int64_t spare_bytes = most_static_shared_bytes;
    for (std::size_t i = 0; i < problem_.inputs.size(); ++i) {
      if (config_.staging[i]) spare_bytes -= array_bytes(problem_.inputs[i].view(), config_.tile.y);
    }
    for (std::size_t i = 0; i < problem_.inputs.size(); ++i) {
      if (config_.staging[i])
        config_.staging[i] = staging_of(problem_.inputs[i].view(), spare_bytes);
    }
  }

  /// Takes its padding from `spare_bytes`.
  TransposeConfig::Staging staging_of(const View& view, std::int64_t& spare_bytes) const {
    const std::int64_t line = config_.tile.y;
    const TileAccess access = TileAccess::along_y(problem_.shape, view, config_.tile);
    const std::int64_t bytes = bytes_per_element(view.dtype);
    const std::int64_t whole = static_cast<std::int64_t>(widest_access) / bytes;
    // A halo's first lines are outside the plane, so a pack may not run on from them.
    const auto suits_halo = [&](std::int64_t width) {
      return config_.halo == 0 || line % width == 0;
    };
    std::int64_t width = access.widest_aligned(std::min(whole, thread_elements_));
    if (!suits_halo(width)) width = 1;
    // Whole packs at any address beat aligned ones of less than a word.
    const bool aligned =
        width * bytes >= bank_bytes || !access.is_adjacent(whole) || !suits_halo(whole);
    if (!aligned) width = whole;

    // An odd number of banks from line to line avoids conflicts. There is no padding where packs
    // run on from one line into the next, or where there is no room for it.
    const std::int64_t bank = ceil_div(bank_bytes, bytes);
    const std::int64_t padded = (ceil_div(line, bank) | 1) * bank;
    const std::int64_t padding = array_bytes(view, padded) - array_bytes(view, line);
    if (line % width != 0 || line <= bank || padding > spare_bytes) return {width, aligned, line};
    spare_bytes -= padding;
    return {width, aligned, padded};
  }

  /// A copy, which order_axes() rearranges. The leader keeps the axes that it came with.
  MapProblem problem_;
  const View& leader_;
  TransposeConfig config_;
  std::int64_t threads_ = 0;
  std::int64_t thread_elements_ = 0;
};

}  // namespace

std::optional<TransposeConfig> choose_transpose_config(const MapProblem& problem,
                                                       const Planning& planning) {
  // A tile's edge is evaluated on elements that do not exist, which a lookup must not see.
  const auto is_stored = [](const Load& load) { return load.is_plain() && !load.view().is_iota(); };
  if (!std::ranges::all_of(problem.inputs, is_stored) || problem.expression.looks_up() ||
      !problem.expression.shifts.empty())
    return std::nullopt;
  for (const Load& load : problem.inputs) {
    const std::int64_t bytes = element_count(problem.shape) * bytes_per_element(load.view().dtype);
    if (bytes >= least_transposed_bytes && is_uncoalesced(problem.shape, load.view()))
      return TransposeRules(problem, load.view()).configure(planning);
  }
  return std::nullopt;
}

}  // namespace kiln
