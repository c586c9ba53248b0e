#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/emit.h"
#include "runtime/families/contract/epilogue.h"

namespace kiln::contraction {
namespace {

/// The numbers of those that have one.
std::vector<std::size_t> numbers_of(std::initializer_list<SpaceAxis> axes) {
  std::vector<std::size_t> numbers;
  for (const SpaceAxis& axis : axes) {
    if (axis.number) numbers.push_back(*axis.number);
  }
  return numbers;
}

/// The order of the epilogue's index, which is that of the outputs' memory, as nearly as the
/// kernels allow.
class EpilogueOrder {
 public:
  EpilogueOrder(const Gemm& gemm, const GroupedShape& shape) : problem_(gemm) {
    const auto& [groups, inputs, outputs] = std::tie(shape.groups, shape.inputs, shape.outputs);
    const auto& [images, down, across] = std::tie(shape.images, shape.down, shape.across);
    const std::vector<std::size_t> written = axes_by_stride(gemm.shape, gemm.outputs[0]);
    channels_last_ = written.empty() || written[0] == groups.number || written[0] == outputs.number;
    // Where the rows are images, the channels lie inside them.
    const SpaceAxis outer = images.own ? images.windows : down.windows;
    const SpaceAxis rows = images.own ? down.windows : SpaceAxis();
    const std::vector<std::size_t> order =
        shape.is_filter_gradient ? numbers_of({groups, outputs, down.taps, across.taps, inputs})
        : channels_last_
            ? numbers_of({outer, rows, down.phases, across.windows, across.phases, groups, outputs})
            : numbers_of(
                  {outer, groups, outputs, rows, down.phases, across.windows, across.phases});
    reorder_axes(problem_.shape, problem_.views(), order);
    const Dims strides = row_major_strides(problem_.shape);
    steps_.resize(gemm.shape.size());
    for (std::size_t i = 0; i < order.size(); ++i) steps_[order[i]] = strides[i];
  }

  /// It has only the kept axes.
  const ContractProblem& problem() const { return problem_; }
  bool channels_last() const { return channels_last_; }
  std::int64_t step(const SpaceAxis& axis) const { return axis.step(steps_); }

 private:
  ContractProblem problem_;
  bool channels_last_;
  Dims steps_;
};

/// Writes one of the two kernels.
class GroupedWriter {
 public:
  GroupedWriter(const Gemm& gemm, const GroupedShape& shape, const GroupedConfig& config,
                const Planning& planning, Scratch& scratch)
      : gemm_(gemm),
        shape_(shape),
        config_(config),
        order_(gemm, shape),
        epilogue_(order_.problem(),
                  shape.is_filter_gradient ? config.walkers * config.column_warps : 1, scratch),
        writer_(planning, has_narrow_indices()) {
    writer_.mention(short_name(gemm.dtype()));
  }

  const Epilogue& epilogue() const { return epilogue_; }

  Kernel convolution() {
    const std::int64_t channels = shape_.groups.extent * shape_.outputs.extent;
    const std::int64_t width = order_.channels_last() ? epilogue_.width_within(channels) : 1;
    const Typed phases = writer_.layout(
        runs_of({shape_.down.phases.extent, shape_.across.phases.extent},
                {order_.step(shape_.down.phases), order_.step(shape_.across.phases)}));
    const std::vector grid = {writer_.extent(config_.slabs).value, phase_count(),
                              writer_.index(config_.walkers)};
    std::vector arguments = {fmt::format("GroupedGrid<{}>{{{}}}", writer_.index_type(), join(grid)),
                             tiling(), images(shape_.image, shape_.inputs)};
    const std::string filter_packs = filter(arguments);
    const std::string steps =
        indices({order_.step(shape_.images.windows), order_.step(shape_.down.windows),
                 order_.step(shape_.across.windows)});
    const SpaceAxis& inner = shape_.outputs.number ? shape_.outputs : shape_.groups;
    const std::string channel_step =
        order_.channels_last() ? "1" : writer_.index(order_.step(inner));
    arguments.push_back(fmt::format(
        "Responses<{}, {}, {}, {}>{{{}, {}, {}, {}}}", writer_.index_type(), phases.type, width,
        order_.channels_last(), steps, channel_step, writer_.index(channels), phases.value));
    epilogue_.write(writer_, width, arguments);
    return finish("grouped", filter_packs, arguments);
  }

  Kernel filter_gradient() {
    std::vector arguments = {writer_.extent(config_.slabs).text(), writer_.index(config_.walkers),
                             tiling(), images(shape_.image, shape_.inputs),
                             images(1 - shape_.image, shape_.outputs)};
    arguments.push_back(fmt::format(
        "FilterSteps<{}>{{{}}}", writer_.index_type(),
        indices({gemm_.output_elements(), order_.step(shape_.groups), order_.step(shape_.outputs),
                 order_.step(shape_.down.taps), order_.step(shape_.across.taps),
                 order_.step(shape_.inputs), shape_.groups.extent})));
    epilogue_.write(writer_, 1, arguments);
    const bool ragged = shape_.down.windows.extent % config_.rows != 0;
    return finish("grouped_gradient", fmt::format("{}", ragged), arguments);
  }

 private:
  std::int64_t blocks() const { return config_.slabs * shape_.phases() * config_.walkers; }
  std::int64_t threads() const { return 32 * config_.warps(); }

  /// The kernels work out offsets that they do not read, for as much as a tile beyond the images.
  bool has_narrow_indices() const {
    const auto fits = [&](const GemmOperand& operand) {
      Dims shape = operand.tensor.shape;
      shape[0] += config_.segments_in_tile;
      for (std::int64_t& extent : shape) extent *= 2;
      return fits_32_bits(reach_of(shape, operand.tensor.view.strides).size());
    };
    return epilogue_.fits_32_bits() && fits_32_bits(2 * gemm_.output_elements()) &&
           fits_32_bits(blocks() * threads()) && fits_32_bits(2 * config_.segments) &&
           gemm_.addressing(shape_.image).fits_32_bits() &&
           std::ranges::all_of(gemm_.operands, fits);
  }

  std::string indices(const Dims& values) {
    std::vector<std::string> texts;
    for (const std::int64_t value : values) texts.push_back(writer_.index(value));
    return join(texts);
  }

  /// Even a dynamic kernel knows that there is only one.
  std::string phase_count() {
    return shape_.phases() == 1 ? "{1, 1, 0}" : writer_.extent(shape_.phases()).value;
  }

  std::string tiling() {
    const std::int64_t rows = shape_.down.windows.extent;
    const std::int64_t columns = shape_.across.windows.extent;
    const std::vector fields = {indices({rows, columns}),
                                writer_.extent(ceil_div(rows, config_.rows)).value,
                                writer_.extent(ceil_div(columns, config_.segment_width)).value,
                                indices({config_.segments, config_.tiles}),
                                std::to_string(config_.segments_in_tile),
                                writer_.small_extent(config_.segment_width, false),
                                writer_.small_extent(config_.segment_span, false)};
    return fmt::format("Tiling<{}, {}>{{{}}}", writer_.index_type(), config_.rows, join(fields));
  }

  /// An operand of which a group has these channels.
  std::string images(std::size_t number, const SpaceAxis& in_group) {
    const GemmOperand& operand = gemm_.operands.at(number);
    const View& view = operand.tensor.view;
    const std::int64_t channels = shape_.groups.extent * in_group.extent;
    Dims strides;
    Dims extents;
    Dims firsts;
    for (const ImageAxis& axis : {shape_.images, shape_.down, shape_.across}) {
      const std::int64_t extent = axis.own ? operand.tensor.shape[*axis.own] : 1;
      strides.push_back(axis.own && extent > 1 ? view.strides[*axis.own] : 0);
      extents.push_back(extent);
      firsts.push_back(axis.own ? operand.coordinates[*axis.own].offset : 0);
    }
    const bool channels_last = view.strides.back() == 1;
    std::int64_t width = 1;
    if (channels_last) {
      width = std::gcd(static_cast<std::int64_t>(std::min(view.align, widest_access)) /
                           bytes_per_element(view.dtype),
                       std::gcd(channels, view.offset));
      for (const std::int64_t stride : strides) width = std::gcd(width, stride);
    }
    const std::vector fields = {writer_.source(view), indices(strides),
                                channels_last ? "1" : writer_.index(view.strides.back()),
                                indices({extents[1], extents[2], channels, firsts[1], firsts[2]})};
    return fmt::format("Images<{}, {}, {}, {}>{{{}}}", short_name(view.dtype), writer_.index_type(),
                       width, channels_last, join(fields));
  }

  /// Appends its GemmOperand, and gives the width and the direction of its packs.
  std::string filter(std::vector<std::string>& arguments) {
    std::vector<std::size_t> order;
    const auto append = [&](std::initializer_list<SpaceAxis> axes) {
      const std::size_t begin = order.size();
      std::ranges::copy(numbers_of(axes), std::back_inserter(order));
      return AxisGroup{begin, order.size()};
    };
    const AxisGroup phases = append({shape_.down.phases, shape_.across.phases});
    const AxisGroup channels = append({shape_.groups, shape_.outputs});
    const AxisGroup k = append({shape_.down.taps, shape_.across.taps, shape_.inputs});
    ContractProblem problem = gemm_;
    reorder_axes(problem.shape, problem.views(), order);
    const Addressing addressing(problem.operands.at(1 - shape_.image), problem.shape);
    arguments.push_back(addressing.write(writer_, phases, channels, k));

    const auto width_along = [&](const SpaceAxis& axis, AxisGroup group) -> std::int64_t {
      if (!axis.number) return 1;
      return std::gcd(addressing.width_along({group.end - 1, group.end}), axis.extent);
    };
    const std::int64_t along_inputs = width_along(shape_.inputs, k);
    const std::int64_t along_outputs = width_along(shape_.outputs, channels);
    return fmt::format("{}, {}", std::max(along_inputs, along_outputs),
                       along_outputs > along_inputs);
  }

  Kernel finish(std::string_view name, const std::string& parameters,
                const std::vector<std::string>& arguments) {
    const auto sliding = [](const ImageAxis& axis) {
      return fmt::format("Sliding<{}, {}, {}>", axis.taps.extent, axis.stride, axis.dilation);
    };
    const std::string config =
        fmt::format("GroupedConfig<{}, {}, {}>", sliding(shape_.down), sliding(shape_.across),
                    join(Dims{shape_.inputs.extent, shape_.outputs.extent, config_.bundle,
                              config_.bundles, config_.rows, config_.footprint_columns,
                              config_.column_warps, config_.output_warps, config_.step_warps}));
    Geometry geometry = linear_geometry(blocks(), threads());
    geometry.shared_bytes = static_cast<std::uint32_t>(config_.shared_bytes);
    writer_.keep_resident(config_.resident);
    writer_.spread_blocks();
    return writer_.finish(fmt::format("contract/{}", name), fmt::format("contract_{}", name),
                          fmt::format("{}, {}, {}", config, parameters, config_.stages), arguments,
                          geometry);
  }

  const Gemm& gemm_;
  const GroupedShape& shape_;
  const GroupedConfig& config_;
  EpilogueOrder order_;
  Epilogue epilogue_;
  KernelWriter writer_;
};

}  // namespace

Kernels emit_grouped(const Gemm& gemm, const GroupedShape& shape, const GroupedConfig& config,
                     const Planning& planning, Scratch& scratch) {
  GroupedWriter writer(gemm, shape, config, planning, scratch);
  Kernels kernels = {shape.is_filter_gradient ? writer.filter_gradient() : writer.convolution()};
  writer.epilogue().append_reduction(kernels, planning, scratch);
  return kernels;
}

}  // namespace kiln::contraction
