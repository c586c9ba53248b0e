#include "runtime/families/contract/tma_layout.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln::contraction {
namespace {

using Runs = std::vector<StepRun>;

// The limits of im2col mode.

constexpr std::size_t most_spatial_axes = 3;
constexpr std::int64_t most_window_step = 8;
/// The spatial axes share so many bits, for a corner or for a tap's offsets.
constexpr std::size_t corner_bits = 16;
/// Drivers up to CUDA 13.1 can describe a smaller tensor wrongly.
constexpr std::int64_t least_im2col_bytes = 128 << 10;

TensorMap map_of(DType dtype, std::size_t rank) {
  const std::int64_t bytes = bytes_per_element(dtype);
  return {.element_bytes = static_cast<std::uint32_t>(bytes),
          .rounds_to_tf32 = dtype == DType::float32,
          .rank = static_cast<std::uint32_t>(rank),
          .box = {static_cast<std::uint32_t>(panel_bytes / bytes), 1, 1}};
}

/// False if a map cannot have such an axis. The stride is in elements.
bool set_axis(TensorMap& map, std::size_t axis, std::int64_t extent, std::int64_t stride) {
  const std::int64_t bytes = extent == 1 ? tma_unit_bytes : stride * map.element_bytes;
  map.extents.at(axis) = static_cast<std::uint64_t>(extent);
  if (axis == 0) return stride == 1 && fits_32_bits(extent);
  map.stride_bytes.at(axis - 1) = static_cast<std::uint64_t>(bytes);
  return bytes > 0 && bytes % tma_unit_bytes == 0 && fits_32_bits(extent);
}

/// Whether each panel of a group lies in one of its runs.
bool keeps_panels_whole(const Runs& runs, const TensorMap& map) {
  return runs.size() == 1 || runs[0].extent % map.box[0] == 0;
}

/// The map's first two axes are the innermost runs along and across the lines. All other runs
/// become its third, whose stride divides each of theirs.
std::optional<TmaLayout> tiled(const OperandLayout& layout) {
  const Addressing& addressing = layout.addressing;
  // What lies beyond a ragged operand's edges is never loaded.
  if (addressing.is_guarded() && !layout.operand.ragged) return std::nullopt;
  TmaLayout tma{
      map_of(addressing.data().dtype, 3),
      addressing.data(),
      Dims(3),
      {addressing.runs(layout.batch), addressing.runs(layout.mn), addressing.runs(layout.k)}};
  auto& [batch, mn, k] = tma.groups;
  std::vector<StepRun*> folded;
  for (Runs& runs : tma.groups) {
    for (std::size_t i = &runs == &batch ? 0 : 1; i < runs.size(); ++i) folded.push_back(&runs[i]);
  }
  std::int64_t unit = 0;
  for (const StepRun* run : folded) unit = std::gcd(unit, run->step[0]);
  std::int64_t last = 0;
  for (StepRun* run : folded) {
    const std::int64_t step = unit == 0 ? 0 : run->step[0] / unit;
    run->step = {0, 0, step};
    last += (run->extent - 1) * std::abs(step);
    tma.origin[2] += (run->extent - 1) * std::max<std::int64_t>(-step, 0);
  }
  tma.base.offset -= tma.origin[2] * unit;

  StepRun& along = layout.mn_major ? mn[0] : k[0];
  StepRun& across = layout.mn_major ? k[0] : mn[0];
  if (!set_axis(tma.map, 0, along.extent, along.step[0]) ||
      !set_axis(tma.map, 1, across.extent, across.step[0]) ||
      !set_axis(tma.map, 2, last + 1, unit) || !keeps_panels_whole(k, tma.map) ||
      (layout.mn_major && !keeps_panels_whole(mn, tma.map)))
    return std::nullopt;
  along.step = {1, 0, 0};
  across.step = {0, 1, 0};
  tma.mn_run = mn.size() > 1 ? mn[0].extent : 0;
  return tma;
}

/// Reads an operand's coordinates as a convolution's. Across the lines are the windows, whose runs
/// each move one of the tensor's axes. Along them are the channels, and then the taps.
class Im2colReader {
 public:
  Im2colReader(const OperandLayout& layout, const Dims& shape)
      : layout_(layout),
        shape_(shape),
        tensor_(layout.operand.tensor),
        coordinates_(layout.operand.coordinates),
        batch_(runs_over(shape, coordinates_, layout.batch)),
        windows_(runs_over(shape, coordinates_, layout.across_lines())),
        features_(runs_over(shape, coordinates_, layout.along_lines())) {}

  std::optional<TmaLayout> read() && {
    const DType dtype = tensor_.view.dtype;
    if (distinct_elements(tensor_.shape, tensor_.view) * bytes_per_element(dtype) <
            least_im2col_bytes ||
        !find_axes())
      return std::nullopt;
    tma_ = {map_of(dtype, spatial_ + 2), tensor_.view, Dims(2 * spatial_ + 2)};
    tma_.map.im2col = TensorMap::Im2col{};
    if (!describe_axes() || !fix_other_axes()) return std::nullopt;

    // A k tile that ran past a group's channels would take the next group's, and not zeros.
    const bool ends_with_tensor =
        coordinates_[axes_[0]].offset + features_[0].extent == tensor_.shape[axes_[0]];
    if (features_[0].extent % tma_.map.box[0] != 0 && (features_.size() > 1 || !ends_with_tensor))
      return std::nullopt;
    tma_.mn_run = layout_.mn_major && features_.size() > 1 ? features_[0].extent : 0;
    for (StepRun& run : batch_) run.step = in_map(run.step, false);
    for (StepRun& run : windows_) run.step = in_map(run.step, false);
    for (StepRun& run : features_) run.step = in_map(run.step, true);
    // A box past the last window must leave the tensor, and not wrap around.
    if (axes_.size() == spatial_ + 1) {
      windows_.push_back({1, Dims(tma_.origin.size())});
      windows_.back().step[spatial_ + 1] = 1;
    }
    tma_.groups = {batch_, layout_.mn_major ? features_ : windows_,
                   layout_.mn_major ? windows_ : features_};
    return tma_;
  }

 private:
  static bool moves(const Runs& runs, std::size_t axis) {
    return std::ranges::any_of(runs, [&](const StepRun& run) { return run.step[axis] != 0; });
  }

  bool stays_inside(std::size_t axis) const {
    const Reach reach = reach_of(shape_, coordinates_[axis].strides);
    const std::int64_t first = coordinates_[axis].offset;
    return first + reach.begin >= 0 && first + reach.end <= tensor_.shape[axis];
  }

  /// Adds the one axis that a run moves, if that is new.
  bool add_axis_of(const StepRun& run) {
    const auto moved = std::ranges::find_if(run.step, [](std::int64_t step) { return step != 0; });
    const auto axis = static_cast<std::size_t>(moved - run.step.begin());
    if (std::ranges::count(run.step, 0) + 1 != std::ssize(run.step) || *moved < 0 ||
        std::ranges::count(axes_, axis) > 0)
      return false;
    axes_.push_back(axis);
    return true;
  }

  bool find_axes() {
    if (!add_axis_of(features_[0]) || features_[0].step[axes_[0]] != 1 || !stays_inside(axes_[0]))
      return false;
    for (const StepRun& run : windows_) {
      if (!add_axis_of(run) || moves(batch_, axes_.back())) return false;
    }
    const std::size_t outermost = axes_.back();
    const bool has_images = windows_.size() > 1 && windows_.back().step[outermost] == 1 &&
                            !moves(features_, outermost) && stays_inside(outermost);
    spatial_ = windows_.size() - (has_images ? 1 : 0);
    return spatial_ <= most_spatial_axes;
  }

  bool describe_axes() {
    TensorMap& map = tma_.map;
    const Dims& strides = tensor_.view.strides;
    tma_.origin[0] = coordinates_[axes_[0]].offset;
    bool suits = set_axis(map, 0, tensor_.shape[axes_[0]], strides[axes_[0]]);
    const std::int64_t offsets = std::int64_t{1} << corner_bits / spatial_;
    for (std::size_t i = 0; i < spatial_; ++i) {
      const std::size_t axis = axes_[i + 1];
      const std::int64_t step = windows_[i].step[axis];
      const std::int64_t lower = tma_.origin[i + 1] = coordinates_[axis].offset;
      const std::int64_t upper =
          lower + (windows_[i].extent - 1) * step - (tensor_.shape[axis] - 1);
      std::int64_t last_tap = 0;
      for (const StepRun& run : features_) {
        suits &= run.step[axis] >= 0;
        last_tap += (run.extent - 1) * run.step[axis];
      }
      suits &= set_axis(map, i + 1, tensor_.shape[axis], strides[axis]) &&
               step <= most_window_step && std::min(lower, upper) >= -offsets / 2 &&
               std::max(lower, upper) < offsets / 2 && last_tap < offsets;
      map.steps.at(i + 1) = static_cast<std::uint32_t>(step);
      map.im2col->lower.at(i) = static_cast<int>(lower);
      map.im2col->upper.at(i) = static_cast<int>(upper);
    }
    if (axes_.size() == spatial_ + 1) return suits && set_axis(map, spatial_ + 1, 1, 0);
    tma_.base.offset += coordinates_[axes_.back()].offset * strides[axes_.back()];
    return suits && set_axis(map, spatial_ + 1, windows_.back().extent, strides[axes_.back()]);
  }

  /// The map starts at their coordinates. False if one of them moves.
  bool fix_other_axes() {
    for (std::size_t axis = 0; axis < coordinates_.size(); ++axis) {
      if (std::ranges::count(axes_, axis) > 0) continue;
      if (moves(batch_, axis) || moves(features_, axis) || !stays_inside(axis)) return false;
      tma_.base.offset += coordinates_[axis].offset * tensor_.view.strides[axis];
    }
    return tma_.base.offset * tma_.map.element_bytes % tma_unit_bytes == 0;
  }

  /// A step of the tensor's coordinates as one of the map's, or where it is a tap's, of the
  /// offsets.
  Dims in_map(const Dims& step, bool is_tap) const {
    Dims moved(tma_.origin.size());
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      if (step[axes_[i]] != 0) moved[is_tap && i > 0 ? spatial_ + 1 + i : i] = step[axes_[i]];
    }
    return moved;
  }

  const OperandLayout& layout_;
  const Dims& shape_;
  const Placed& tensor_;
  const std::vector<View>& coordinates_;
  /// Until the end, their steps are in the tensor's coordinates.
  Runs batch_, windows_, features_;
  /// The tensor's axis for each of the map's. There may be none for the images.
  std::vector<std::size_t> axes_;
  std::size_t spatial_ = 0;
  TmaLayout tma_;
};

}  // namespace

std::optional<TmaLayout> TmaLayout::of(const OperandLayout& layout, const Dims& shape) {
  if (!layout.is_packed()) return std::nullopt;
  std::optional<TmaLayout> plain = tiled(layout);
  if (plain && layout.addressing.runs(layout.across_lines()).size() == 1) return plain;
  std::optional<TmaLayout> windows = Im2colReader(layout, shape).read();
  return windows ? windows : plain;
}

Typed TmaLayout::write(KernelWriter& writer, std::int64_t lines, std::int64_t edge_lines) const {
  const auto write_map = [&](std::int64_t box_lines) {
    TensorMap boxed = map;
    boxed.box[1] = static_cast<std::uint32_t>(box_lines);
    return writer.tensor_map(base, boxed);
  };
  std::vector fields = {write_map(lines)};
  fields.push_back(edge_lines == 0 ? fields[0] : write_map(edge_lines));
  fields.push_back(Addressing::write_location(writer, origin));
  std::vector<std::size_t> ranks = {map.rank, origin.size() - map.rank};
  for (const Runs& runs : groups) {
    ranks.push_back(runs.size());
    fields.push_back(Addressing::write_runs(writer, runs));
  }
  return {fmt::format("TmaOperand<{}, {}>", writer.index_type(), join(ranks)),
          "{" + join(fields) + "}"};
}

}  // namespace kiln::contraction
