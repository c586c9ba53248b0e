#include "runtime/families/attention/heads.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/families/map/map.h"

namespace kiln::attention {
namespace {

/// In 16-bit elements: what TMA's addresses and strides are multiples of, and a panel's line.
constexpr std::int64_t tma_unit = 8;
constexpr std::int64_t panel_columns = 64;

std::string write_heads(KernelWriter& writer, const Placed& tensor, std::string_view element,
                        const std::string& pointer) {
  std::vector<std::string> strides;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::int64_t stride = tensor.shape[axis] == 1 ? 0 : tensor.view.strides[axis];
    // Even a dynamic kernel must know where neighbours lie, and what a loop need not load again.
    const bool is_known = (axis >= 1 && stride == 0) || (axis >= 2 && stride == 1);
    strides.push_back(is_known ? std::to_string(stride) : writer.index(stride));
  }
  return fmt::format("Heads<{}, {}>{{{}, {{{}}}}}", element, writer.index_type(), pointer,
                     join(strides));
}

std::string write_map(KernelWriter& writer, const Placed& tensor,
                      const std::array<std::size_t, 4>& axes, const Dims& box) {
  TensorMap map{.rank = 4};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t extent = tensor.shape[axes.at(i)];
    const std::int64_t stride = extent == 1 ? tma_unit : tensor.view.strides[axes.at(i)];
    map.extents.at(i) = static_cast<std::uint64_t>(extent);
    map.box.at(i) = static_cast<std::uint32_t>(box[i]);
    if (i > 0) map.stride_bytes.at(i - 1) = static_cast<std::uint64_t>(2 * stride);
  }
  return writer.tensor_map(tensor.view, map);
}

}  // namespace

std::int64_t pack_width(const Placed& tensor) {
  const std::vector<Run> runs = runs_of(tensor.shape, tensor.view.strides);
  std::int64_t width = std::int64_t{widest_access} / bytes_per_element(tensor.view.dtype);
  while (tensor.shape[3] % width != 0 || !has_aligned_packs(tensor.view, runs, width)) width /= 2;
  return width;
}

bool fit_32_bits(std::span<const Placed> tensors) {
  return std::ranges::all_of(tensors, [](const Placed& tensor) {
    return fits_32_bits(reach_of(tensor.shape, tensor.view.strides).size());
  });
}

std::string write_input(KernelWriter& writer, const Placed& tensor) {
  return write_heads(writer, tensor, fmt::format("const {}", stored_name(tensor.view.dtype)),
                     writer.source(tensor.view));
}

std::string write_output(KernelWriter& writer, const Placed& tensor) {
  return write_heads(writer, tensor, short_name(tensor.view.dtype), writer.target(tensor.view));
}

std::int64_t line_length(std::int64_t size) {
  return size < panel_columns ? power_of_two_above(size) : round_up(size, panel_columns);
}

std::string row_tile(const Placed& tensor, std::int64_t lines, std::int64_t columns, bool along_k,
                     bool needs_k_major) {
  const std::string_view type = short_name(tensor.view.dtype);
  const std::int64_t length = line_length(columns);
  const std::string tile =
      along_k         ? fmt::format("SharedTile<{}, {}, {}, false>", type, lines, length)
      : needs_k_major ? fmt::format("TransposedTile<{}, {}, {}>", type, length, lines)
                      : fmt::format("SharedTile<{}, {}, {}, true>", type, length, lines);
  const Dims& strides = tensor.view.strides;
  const bool across = tensor.shape[2] > 1 && std::abs(strides[2]) < std::abs(strides[3]);
  return fmt::format("RowTile<{}, {}, {}, {}>", tile, columns, pack_width(tensor), across);
}

Placed padded_copy(const Placed& tensor, const Planning& planning, Scratch& scratch,
                   Kernels& kernels) {
  Dims padded = tensor.shape;
  padded[3] =
      round_up(padded[3], std::int64_t{widest_access} / bytes_per_element(tensor.view.dtype));
  const View copy = scratch.allocate(tensor.view.dtype, padded);
  kernels.push_back(plan_map(copy_problem(tensor.shape, tensor.view, copy), planning));
  return {padded, copy};
}

bool strides_suit_tma(const Placed& tensor) {
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::int64_t stride = tensor.view.strides[axis];
    const bool suits = axis == 3 ? stride == 1 : stride >= 0 && stride % tma_unit == 0;
    if (tensor.shape[axis] > 1 && !suits) return false;
  }
  return true;
}

Placed for_tma(const Placed& tensor, const Planning& planning, Scratch& scratch, Kernels& kernels) {
  if (strides_suit_tma(tensor) && starts_aligned(tensor.view, tma_unit)) return tensor;
  return {tensor.shape, padded_copy(tensor, planning, scratch, kernels).view};
}

std::string write_key_map(KernelWriter& writer, const Placed& tensor, std::int64_t positions) {
  return write_map(writer, tensor, {3, 2, 1, 0}, {panel_columns, positions, 1, 1});
}

std::string write_query_map(KernelWriter& writer, const Placed& tensor, std::int64_t rows,
                            std::int64_t packed) {
  return write_map(writer, tensor, {3, 1, 2, 0}, {panel_columns, packed, rows / packed, 1});
}

}  // namespace kiln::attention
