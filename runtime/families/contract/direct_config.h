// When a GEMM takes the direct kernel, and how that is configured.
#pragma once

#include <cstdint>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// A filter's window in A, which slides along an axis of the outputs. With one tap, there is none.
struct SlidingWindow {
  std::size_t axis = SIZE_MAX;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
};

/// See DirectConfig in kernel_templates/kiln/contract/direct.h.
struct DirectConfig {
  SlidingWindow window;
  /// The axes of k that the kernel loops over: all but the window's.
  AxisGroup k;
  std::int64_t unroll = 1;
  std::int64_t split_k = 1;
  std::int64_t k_per_split = 0;
  bool interleaved = false;
  /// How many of the window's positions a thread takes.
  std::int64_t run = 1;
};

/// Whether a tuning may choose it.
bool allows_direct(const Gemm& gemm);

/// Whether tiles would be nearly empty, and a thread for each output would read memory well.
bool prefers_direct(const Gemm& gemm);

/// A is the operand that a window slides along, or else the larger, and the outputs' axes are in
/// the order that they have in its memory. Of the groups, only k keeps its meaning.
Gemm in_direct_order(Gemm gemm);

/// For a GEMM in_direct_order().
DirectConfig choose_direct_config(const Gemm& gemm, const Planning& planning);

}  // namespace kiln::contraction
