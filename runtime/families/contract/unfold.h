// A convolution of a few channels has no aligned packs to load. Its last taps and channels are then
// unfolded into one padded axis, by a copy, and the product of the copies takes the usual kernels.
#pragma once

#include <optional>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// The axes to unfold: the last of k, or in a filter's gradient the last of m or n. Nothing if both
/// operands can be packed without that.
std::optional<AxisGroup> axes_to_unfold(const Gemm& gemm);

bool unfolding_pays(const Gemm& gemm, AxisGroup axes, const Target& target);

/// See kernel_templates/kiln/contract/unfold.h.
Kernels plan_unfolded(const Gemm& gemm, AxisGroup axes, const Planning& planning, Scratch& scratch);

}  // namespace kiln::contraction
