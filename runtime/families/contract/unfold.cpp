#include "runtime/families/contract/unfold.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/contract/operand_layout.h"
#include "runtime/families/map/map.h"

namespace kiln::contraction {
namespace {

/// Channels alone are unfolded if padding them adds no more than this.
constexpr double most_padding = 1.0 / 3;

// Rules of thumb for an H100.

/// Multiply-adds, in all and for each element of the copies, below which loading the elements one
/// at a time costs less.
constexpr double least_work = 0x1p27;
constexpr double least_reuse = 96;

bool operand_moves_along(const GemmOperand& operand, AxisGroup axes) {
  return std::ranges::any_of(operand.coordinates,
                             [&](const View& at) { return moves_along(at, axes); });
}

View iota(std::size_t rank, std::int64_t first = 0) {
  return {DType::int64, no_buffer, 1, first, Dims(rank)};
}

/// The copy of an operand. It has a line for each index of the tensor's axes that the unfolded ones
/// leave alone, and of the problem's other axes that move the rest.
struct Unfolded {
  Unfolded(const GemmOperand& operand, const Dims& shape, AxisGroup axes) : source(operand) {
    /// For each axis of the copy's space: the tensor's axis that it moves, and by how much.
    std::vector<std::pair<std::size_t, std::int64_t>> moved;
    std::vector<std::size_t> order(operand.coordinates.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t own) {
      return std::abs(operand.tensor.view.strides[own]);
    });
    for (const std::size_t own : order) {
      const View& at = operand.coordinates[own];
      if (!moves_along(at, axes)) {
        space.push_back(operand.tensor.shape[own]);
        coordinates.push_back(at);
        moved.emplace_back(own, 1);
        continue;
      }
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        if (at.strides[axis] == 0 || (axis >= axes.begin && axis < axes.end)) continue;
        space.push_back(shape[axis]);
        coordinates.emplace_back(iota(shape.size())).strides[axis] = 1;
        moved.emplace_back(own, at.strides[axis]);
      }
    }
    lines = {0, space.size()};
    for (std::size_t axis = axes.begin; axis < axes.end; ++axis) space.push_back(shape[axis]);
    coordinates.emplace_back(iota(shape.size())).strides[axes.end - 1] = 1;

    for (std::size_t own = 0; own < order.size(); ++own) {
      const View& at = operand.coordinates[own];
      View& within = source.coordinates[own] =
          iota(space.size(), moves_along(at, axes) ? at.offset : 0);
      for (std::size_t axis = axes.begin; axis < axes.end; ++axis)
        within.strides[lines.end + axis - axes.begin] = at.strides[axis];
    }
    for (std::size_t axis = 0; axis < moved.size(); ++axis)
      source.coordinates[moved[axis].first].strides[axis] = moved[axis].second;
  }

  std::int64_t length() const { return AxisGroup{lines.end, space.size()}.size(space); }
  std::int64_t padded_length() const {
    return round_up(length(), widest_pack(source.tensor.view.dtype));
  }
  std::int64_t elements() const { return lines.size(space) * padded_length(); }

  /// The lines' axes, then the unfolded ones.
  Dims space;
  AxisGroup lines;
  /// The operand, over that space.
  GemmOperand source;
  /// The copy's, over the problem's space, in which the last unfolded axis stands for them all.
  std::vector<View> coordinates;
};

Kernel emit_unfold(const Unfolded& copy, const View& to, const Planning& planning) {
  const Addressing from(copy.source, copy.space);
  const std::int64_t width = widest_pack(to.dtype);
  KernelWriter writer(planning, from.fits_32_bits() && fits_32_bits(copy.elements()));
  writer.mention(short_name(to.dtype));
  const std::vector arguments = {
      writer.index(copy.elements() / width), writer.extent(copy.padded_length() / width).text(),
      writer.index(copy.length()),
      from.write(writer, {}, copy.lines, {copy.lines.end, copy.space.size()}), writer.target(to)};
  return writer.finish("contract/unfold", "unfold",
                       fmt::format("{}, {}", width, writer.index_type()), arguments,
                       thread_geometry(copy.elements() / width));
}

/// Padding makes more results than there are. So the sums are stored as they are, and this map
/// applies the epilogue to those that exist.
MapProblem split_off_epilogue(const Gemm& gemm, AxisGroup axes, ContractProblem& padded,
                              Scratch& scratch) {
  const auto kept_of = [&](Dims dims) { return dims.resize(gemm.kept), dims; };
  const DType dtype = gemm.inputs[0].dtype();
  View sums = scratch.allocate(dtype, kept_of(padded.shape));
  MapProblem map{kept_of(gemm.shape), gemm.inputs, gemm.outputs, gemm.expression};
  View& unpadded = map.inputs[0].views[0] = sums;
  for (std::size_t axis = axes.end - 1; axis > axes.begin; --axis)
    unpadded.strides[axis - 1] = unpadded.strides[axis] * gemm.shape[axis];
  for (View* view : map.views()) view->strides.resize(gemm.kept);

  sums.strides.resize(padded.shape.size());
  padded.inputs.resize(1);
  padded.outputs = {sums};
  padded.expression = {{{Expression::Term::Kind::load, dtype}}, {}, {0}};
  return map;
}

}  // namespace

std::optional<AxisGroup> axes_to_unfold(const Gemm& given) {
  const Gemm gemm = given.aligned();
  for (std::size_t number = 0; number < 2; ++number) {
    if (Scratch trial(0); packed_copy(gemm, number, trial)) continue;
    // Of the two groups, the taps' and channels' is the smaller, and the pixels' the other.
    const AxisGroup mn = gemm.mn(number);
    const AxisGroup group = gemm.size(mn) > 1 && gemm.size(mn) < gemm.size(gemm.k) ? mn : gemm.k;
    if (group.begin == group.end) continue;
    const std::int64_t channels = gemm.shape[group.end - 1];
    const auto padding =
        static_cast<double>(round_up(channels, widest_pack(gemm.dtype())) - channels);
    const bool with_taps =
        group.end - group.begin > 1 && padding > most_padding * static_cast<double>(channels);
    const AxisGroup axes{group.end - (with_taps ? 2 : 1), group.end};
    if (operand_moves_along(gemm.operands.at(number), axes)) return axes;
  }
  return std::nullopt;
}

bool unfolding_pays(const Gemm& gemm, AxisGroup axes, const Target& target) {
  if (!target.matrix.mma || target.matrix.need_tuning || size_of(gemm.dtype()) > 2) return false;
  double copied = 0;
  for (const GemmOperand& operand : gemm.operands) {
    if (operand_moves_along(operand, axes))
      copied += static_cast<double>(Unfolded(operand, gemm.shape, axes).elements());
  }
  const double work =
      static_cast<double>(gemm.output_elements()) * static_cast<double>(gemm.size(gemm.k));
  return work >= least_work && work >= least_reuse * copied;
}

Kernels plan_unfolded(const Gemm& gemm, AxisGroup axes, const Planning& planning,
                      Scratch& scratch) {
  Kernels kernels;
  ContractProblem padded = gemm;
  std::fill_n(padded.shape.begin() + static_cast<std::ptrdiff_t>(axes.begin), axes.end - axes.begin,
              1);
  padded.shape[axes.end - 1] = round_up(gemm.size(axes), widest_pack(gemm.dtype()));
  for (GemmOperand& operand : padded.operands) {
    if (!operand_moves_along(operand, axes)) continue;
    const Unfolded copy(operand, gemm.shape, axes);
    Dims shape(copy.space.begin(),
               copy.space.begin() + static_cast<std::ptrdiff_t>(copy.lines.end));
    shape.push_back(copy.padded_length());
    operand = {{shape, scratch.allocate(gemm.dtype(), shape)}, copy.coordinates};
    kernels.push_back(emit_unfold(copy, operand.tensor.view, planning));
  }
  std::optional<MapProblem> epilogue;
  if (axes.begin < gemm.kept) epilogue = split_off_epilogue(gemm, axes, padded, scratch);

  // A tuning's names count the products, so these kernels must not add to them.
  Tunables untuned;
  const Planning inner{planning.target, planning.exact, untuned};
  std::ranges::move(plan_contract(std::move(padded), inner, scratch), std::back_inserter(kernels));
  if (epilogue) kernels.push_back(plan_map(std::move(*epilogue), inner));
  return kernels;
}

}  // namespace kiln::contraction
