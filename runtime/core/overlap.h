// Whether two strided views have a byte in common.
#pragma once

#include <kiln/tensor.h>

#include <cstdint>

namespace kiln {

/// `distance` is in bytes, from a's lowest address to b's. The question is a knapsack problem, so
/// the search is bounded: this is false only if they surely share nothing. Slices take a few steps.
bool may_share_memory(const TensorSpec& a, const TensorSpec& b, std::int64_t distance);

}  // namespace kiln
