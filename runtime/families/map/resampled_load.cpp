// Every figure in the rules here was fitted on an H100.

#include "runtime/families/map/resampled_load.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/map/stencil_writer.h"

namespace kiln {
namespace {

/// A steady pack of this size is better than a wider one that is read by element.
constexpr std::int64_t least_steady_bytes = 8;
/// In a line this long, few enough packs have any padding that a branch pays.
constexpr std::int64_t long_padded_line_packs = 64;
/// Where packs are read by element, adjacent threads should read no further apart than this, or
/// each load takes the L1 cache several cycles. An adjoint has more arithmetic to hide those
/// behind.
constexpr std::int64_t most_lane_bytes = 8;
constexpr std::int64_t most_adjoint_lane_bytes = 16;
/// The most outputs for one input, or inputs for one output, that make a period.
constexpr std::int64_t longest_period = 8;

/// Even a dynamic kernel knows a stride of one element.
std::string write_axis_stride(KernelWriter& writer, std::int64_t stride) {
  return stride == 1 ? "1" : writer.index(stride);
}

}  // namespace

ResampledLoad::ResampledLoad(const Load& load, const Dims& shape) : load_(load), shape_(shape) {
  for (std::size_t axis = 0; axis < load.axes.size(); ++axis) {
    for (std::size_t own = cut_; own < shape.size(); ++own) {
      if (coordinates(axis).strides[own] != 0) cut_ = own;
    }
  }
  for (std::size_t own = cut_; own < shape.size(); ++own) columns_ *= shape[own];
}

std::vector<Run> ResampledLoad::runs_of_lines(const View& view) const {
  return cut_ > 0 ? runs_of(shape_, view.strides, 0, cut_) : std::vector<Run>{{.stride = 0}};
}

std::vector<Run> ResampledLoad::runs_of_columns(const View& view) const {
  return runs_of(shape_, view.strides, cut_, shape_.size());
}

std::string ResampledLoad::name() const {
  const Sampling& sampling = load_.axes[0].sampling;
  return fmt::format("{}{}", sampling.pads() ? "pad" : "resize",
                     sampling.adjoint ? "_adjoint" : "");
}

std::int64_t ResampledLoad::taps(std::optional<std::size_t> without) const {
  std::int64_t product = 1;
  for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
    if (axis != without) product *= load_.axes[axis].sampling.usual_reads();
  }
  return product;
}

bool ResampledLoad::fits_32_bits() const {
  // Constant padding works out offsets that it does not read. In doubles, those cannot overflow.
  auto reach = static_cast<double>(reach_of(shape_, source().strides).size());
  for (const auto& [sampling, stride] : load_.axes) {
    if (!kiln::fits_32_bits(largest_position(sampling))) return false;
    const std::int64_t extent =
        sampling.from() + (pads() ? sampling.to() + std::abs(sampling.before) : 0);
    reach += static_cast<double>(extent) * static_cast<double>(std::abs(stride));
  }
  return reach < 1 << 30;
}

bool ResampledLoad::is_steady(std::int64_t width) const {
  return width == 1 || std::ranges::all_of(load_.views, [&](const View& view) {
           const Run inner = runs_of_columns(view)[0];
           return inner.stride == (view.is_iota() ? 0 : 1) && inner.extent % width == 0;
         });
}

std::optional<ResampledLoad::Period> ResampledLoad::period(std::int64_t width) const {
  if (cut_ + 1 != shape_.size() || width == 1 || source().strides[cut_] != 0) return std::nullopt;
  std::optional<Period> found;
  for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
    if (!moves_along_lines(axis)) continue;
    const auto& [sampling, stride] = load_.axes[axis];
    const View& at = coordinates(axis);
    const auto is_whole_packs = [&](std::int64_t count) { return count % width == 0; };
    const bool counts_up = at.strides[cut_] == 1 && is_whole_packs(at.offset) &&
                           std::all_of(at.strides.begin(), at.strides.end() - 1, is_whole_packs);
    const std::int64_t common = std::gcd(sampling.inputs, sampling.outputs);
    const Period own{axis, sampling.inputs / common, sampling.outputs / common};
    const bool repeats = !sampling.pads() && !sampling.adjoint && !sampling.align_corners &&
                         std::max(own.inputs, own.outputs) <= longest_period &&
                         width % own.outputs == 0 &&
                         std::has_single_bit(static_cast<std::uint64_t>(own.inputs));
    if (found || stride != 1 || !counts_up || !repeats) return std::nullopt;
    found = own;
  }
  return found;
}

bool ResampledLoad::is_aligned(std::int64_t width) const {
  const std::optional<Period> repeats = period(width);
  const std::int64_t loaded = repeats ? width * repeats->inputs / repeats->outputs : width;
  const std::int64_t size = bytes_per_element(source().dtype);
  const std::int64_t needed = std::min<std::int64_t>(loaded * size, widest_access);
  Dims steps = {source().offset};
  for (const Run& run : runs_of_lines(source())) steps.push_back(run.stride);
  const std::vector<Run> across = runs_of_columns(source());
  for (const Run& run : std::span(across).subspan(1)) steps.push_back(run.stride);
  for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
    if (!repeats || axis != repeats->axis) steps.push_back(load_.axes[axis].stride);
  }
  return static_cast<std::int64_t>(source().align) >= needed &&
         std::ranges::all_of(steps, [&](std::int64_t step) { return step * size % needed == 0; });
}

bool ResampledLoad::is_read_by_element(std::int64_t width) const {
  return width == 1 || (!is_steady(width) && !period(width));
}

std::int64_t ResampledLoad::narrow(std::int64_t width) const {
  const std::int64_t size = bytes_per_element(source().dtype);
  while (pads() ? width > columns_ : columns_ % width != 0) width /= 2;
  for (std::int64_t steady = width;
       steady > 1 && (steady == width || steady * size >= least_steady_bytes); steady /= 2) {
    if (is_steady(steady)) return steady;
  }
  if (pads()) return width;
  for (std::int64_t periodic = width; periodic > 1; periodic /= 2) {
    const std::optional<Period> repeats = period(periodic);
    if (repeats &&
        periodic * repeats->inputs / repeats->outputs * size <= std::int64_t{widest_access})
      return periodic;
  }
  for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
    if (!moves_along_lines(axis)) continue;
    const Sampling& sampling = load_.axes[axis].sampling;
    // Only where a line has no other axis does a step along it skip inputs.
    const bool skips = cut_ + 1 == shape_.size();
    const std::int64_t lane_bytes = sampling.adjoint ? most_adjoint_lane_bytes : most_lane_bytes;
    while (width > 1 &&
           (width * sampling.usual_reads() > most_taps_in_registers ||
            width * size * (skips ? sampling.from() : sampling.to()) > lane_bytes * sampling.to()))
      width /= 2;
  }
  return width;
}

Typed ResampledLoad::write_layout(KernelWriter& writer, const View& view,
                                  const std::string& first) const {
  const Typed lines = writer.layout(runs_of_lines(view));
  const Typed columns = writer.layout(runs_of_columns(view));
  return {fmt::format("LineLayout<{}, {}, {}>", writer.index_type(), lines.type, columns.type),
          fmt::format("{{{}, {}, {}}}", first, lines.value, columns.value)};
}

Typed ResampledLoad::write_padded(KernelWriter& writer, std::int64_t width,
                                  std::span<const Number> numbers) const {
  const Typed layout = write_layout(writer, source(), "0");
  Typed axes{fmt::format("UnpaddedAxes<{}>", layout.type), "{" + layout.value + "}"};
  for (std::size_t axis = 0; axis < load_.axes.size(); ++axis) {
    const auto& [sampling, stride] = load_.axes[axis];
    const Typed at = write_layout(writer, coordinates(axis),
                                  writer.index(coordinates(axis).offset - sampling.before));
    const std::vector fields = {at.value, writer.index(sampling.inputs),
                                write_axis_stride(writer, stride), axes.value};
    axes = {fmt::format("PaddedAxis<{}, {}, {}>", writer.index_type(), at.type, axes.type),
            "{" + join(fields) + "}"};
  }

  const std::vector<Run> unpadded = runs_of_columns(load_.likeness());
  const bool has_long_lines =
      unpadded.size() == 1 && unpadded[0].stride == 1 && columns_ >= long_padded_line_packs * width;
  const std::string_view packs = is_steady(width) ? (is_aligned(width) ? "aligned" : "unaligned")
                                 : has_long_lines ? "long_lines"
                                                  : "elements";
  // In the order of Sampling::Mode.
  constexpr std::array borders = {"constant", "reflect", "edge"};
  const Sampling::Mode mode = load_.axes[0].sampling.mode;
  const std::vector<std::string> fields = {
      writer.source(source()), writer.extent(columns_).value,
      mode == Sampling::Mode::constant ? writer.number(numbers[load_.fill]) : "{}", axes.value};
  writer.include("pad");
  return {fmt::format("Padded<{}, Border::{}, PaddedPacks::{}, {}, {}>",
                      stored_name(source().dtype), borders.at(static_cast<std::size_t>(mode)),
                      packs, writer.index_type(), axes.type),
          "{" + join(fields) + "}"};
}

Typed ResampledLoad::write_axes(KernelWriter& writer, std::int64_t width,
                                std::optional<std::size_t> without) const {
  const DType real = compute_type(as_float(source().dtype));
  const std::optional<Period> repeats = period(width);
  const Typed layout = write_layout(writer, source(), "0");
  Typed axes{
      fmt::format("KeptAxes<{}, {}>", !is_read_by_element(width) && is_aligned(width), layout.type),
      "{" + layout.value + "}"};

  // The axis that runs along the lines is interpolated first. Around it, a pack is steady.
  std::vector<std::size_t> order(load_.axes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t axis) { return moves_along_lines(axis); });
  std::erase(order, without);
  for (const std::size_t axis : order) {
    const auto& [sampling, stride] = load_.axes[axis];
    std::string along = "Steady";
    if (is_read_by_element(width) && (axis == order[0] || moves_along_lines(axis)))
      along = "Varying";
    if (repeats && axis == repeats->axis)
      along = fmt::format("Periodic<{}, {}>", repeats->inputs, repeats->outputs);
    const std::int64_t first = coordinates(axis).offset;
    const Typed rule = write_stencil_rule(writer, sampling, real);
    const Typed at =
        write_layout(writer, coordinates(axis), first == 0 ? "0" : writer.index(first));
    const std::vector fields = {rule.value, at.value, write_axis_stride(writer, stride),
                                axes.value};
    axes = {fmt::format("ResampledAxis<{}, {}, {}, {}, {}, {}>", along, short_name(real),
                        writer.index_type(), rule.type, at.type, axes.type),
            "{" + join(fields) + "}"};
  }
  writer.include("resample");
  return axes;
}

Typed ResampledLoad::write(KernelWriter& writer, std::int64_t width,
                           std::span<const Number> numbers) const {
  if (pads()) return write_padded(writer, width, numbers);
  const std::string data = writer.source(source());
  const Typed axes = write_axes(writer, width, std::nullopt);
  return {fmt::format("Resampled<{}, {}, {}>", stored_name(source().dtype), writer.index_type(),
                      axes.type),
          fmt::format("{{{}, {}, {}}}", data, writer.extent(columns_).value, axes.value)};
}

}  // namespace kiln
