#include "runtime/families/access.h"

#include <algorithm>

#include "runtime/core/layout.h"

namespace kiln {
namespace {

/// In a row this long, few enough packs span two rows that a branch pays. Fitted on an H100.
constexpr std::int64_t long_row_packs = 32;

/// Whether every pack's lowest address is aligned, given that of the first.
bool starts_are_aligned(const View& view, const std::vector<Run>& runs, std::int64_t width,
                        std::int64_t first) {
  const std::int64_t size = bytes_per_element(view.dtype);
  const std::int64_t needed = std::min<std::int64_t>(width * size, widest_access);
  const auto is_aligned = [&](std::int64_t elements) { return elements * size % needed == 0; };
  return static_cast<std::int64_t>(view.align) >= needed && is_aligned(first) &&
         std::ranges::all_of(runs.begin() + 1, runs.end(), is_aligned, &Run::stride);
}

}  // namespace

bool packs_stay_in_rows(const std::vector<Run>& runs, std::int64_t width) {
  return runs.size() == 1 || runs[0].extent % width == 0;
}

bool has_aligned_packs(const View& view, const std::vector<Run>& runs, std::int64_t width) {
  return width == 1 || (runs[0].stride == 1 && packs_stay_in_rows(runs, width) &&
                        starts_are_aligned(view, runs, width, view.offset));
}

std::string_view access_for(const View& view, const std::vector<Run>& runs, std::int64_t width) {
  if (has_aligned_packs(view, runs, width)) return "aligned";
  if (!packs_stay_in_rows(runs, width)) {
    if (std::abs(runs[0].stride) <= 1 && runs[0].extent >= long_row_packs * width)
      return "long_rows";
    const bool spans_two_rows = runs[0].extent >= width || 2 * runs[0].extent == width;
    return spans_two_rows ? "straddling" : "scattered";
  }
  switch (runs[0].stride) {
    case 1: return "unaligned";
    case 0: return "repeated";
    case -1:
      return starts_are_aligned(view, runs, width, view.offset - (width - 1))
                 ? "reversed"
                 : "reversed_unaligned";
    default: return "strided";
  }
}

}  // namespace kiln
