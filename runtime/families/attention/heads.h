// How attention's kernels reach a tensor of [batch, heads, positions, columns].
#pragma once

#include <array>
#include <span>
#include <string>

#include "runtime/families/kernel_writer.h"

namespace kiln::attention {

/// The widest aligned packs that its rows divide into, in elements.
std::int64_t pack_width(const Placed& tensor);
bool fit_32_bits(std::span<const Placed> tensors);

/// A Heads of kernel_templates/kiln/attention/problem.h. An axis of extent 1 takes any coordinate.
std::string write_input(KernelWriter& writer, const Placed& tensor);
std::string write_output(KernelWriter& writer, const Placed& tensor);

/// The length of a SharedTile's lines, for rows of this size.
std::int64_t line_length(std::int64_t size);
/// A RowTile of kernel_templates/kiln/attention/row_copy.h, for `lines` of the tensor's rows.
/// `columns` of them are used. With `along_k`, a product sums over those, and else over the lines.
std::string row_tile(const Placed& tensor, std::int64_t lines, std::int64_t columns, bool along_k,
                     bool needs_k_major);

/// A row-major copy whose rows are padded to 16 bytes, which its shape counts. The kernel that
/// makes it goes to `kernels`.
Placed padded_copy(const Placed& tensor, const Planning& planning, Scratch& scratch,
                   Kernels& kernels);

bool strides_suit_tma(const Placed& tensor);
/// The tensor, or else a copy that TMA can load.
Placed for_tma(const Placed& tensor, const Planning& planning, Scratch& scratch, Kernels& kernels);
/// A map over (columns, positions, heads, batch), whose box is a panel of `positions` lines.
std::string write_key_map(KernelWriter& writer, const Placed& tensor, std::int64_t positions);
/// One over (columns, heads, positions, batch), whose box is a panel of `rows` of `packed` heads.
std::string write_query_map(KernelWriter& writer, const Placed& tensor, std::int64_t rows,
                            std::int64_t packed);

}  // namespace kiln::attention
