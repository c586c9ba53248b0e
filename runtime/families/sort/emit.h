// Writes the kernels of kernel_templates/kiln/sort.h.
#pragma once

#include <optional>

#include "runtime/families/kernel_writer.h"
#include "runtime/families/sort/configs.h"

namespace kiln {

/// The keys, and the positions that they came from. Either may be left out.
struct SortBuffers {
  std::optional<View> keys;
  std::optional<View> positions;
};

struct SortProblem {
  View input;
  SortBuffers result{};
  std::int64_t rows = 0;
  std::int64_t length = 0;
  /// The low bits of a key that decide its order.
  std::int64_t bits = 0;
  bool descending = false;
  bool narrow_indices = true;

  /// Of the counts and positions that pass between kernels.
  DType index_type() const { return narrow_indices ? DType::int32 : DType::int64; }
};

/// One digit of a global radix sort.
struct RadixPass {
  /// The digit's lowest bit.
  std::int64_t shift = 0;
  /// Its counts, by row, value and tile.
  View table;
  SortBuffers from;
  SortBuffers to;
};

/// A Sorted and an Order, in device code. The select family has them too.
std::string sort_buffers(KernelWriter& writer, const SortBuffers& buffers);
std::string key_order(DType key, bool descending);

Kernel emit_sort_short_rows(const SortProblem& problem, const SortConfig& config,
                            const Planning& planning);
Kernel emit_sort_rows(const SortProblem& problem, const SortConfig& config,
                      const Planning& planning);
Kernel emit_count_digits(const SortProblem& problem, const SortConfig& config,
                         const RadixPass& pass, const Planning& planning);
Kernel emit_place_digits(const SortProblem& problem, const SortConfig& config,
                         const RadixPass& pass, const Planning& planning);

}  // namespace kiln
