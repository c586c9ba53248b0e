#include "runtime/families/contract/patch.h"

#include <algorithm>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln::contraction {
namespace {

std::vector<Run> runs_along(const StreamedProblem& problem, const PrologueInput& input,
                            AxisGroup group) {
  return runs_of(problem.shape, input.strides, group.begin, group.end);
}

/// Takes the lowest bit off an index, and gives its stride. The innermost run must be even.
std::int64_t take_bit(std::vector<Run>& runs) {
  const std::int64_t stride = std::exchange(runs[0].stride, 2 * runs[0].stride);
  runs[0].extent /= 2;
  if (runs[0].extent == 1 && runs.size() > 1) runs.erase(runs.begin());
  return stride;
}

std::int64_t largest_extent(std::vector<Run> runs) {
  std::int64_t extent = 1;
  for (; runs[0].extent % 2 == 0; extent *= 2) take_bit(runs);
  return extent;
}

/// The fewest runs that say the same. Where there is one index, it has no stride.
std::vector<Run> merged_runs(const std::vector<Run>& runs) {
  Dims shape;
  Dims strides;
  for (const Run& run : runs) {
    if (run.extent == 1) continue;
    shape.insert(shape.begin(), run.extent);
    strides.insert(strides.begin(), run.stride);
  }
  return shape.empty() ? std::vector{Run{.stride = 0}} : runs_of(shape, strides);
}

}  // namespace

PatchShape largest_patch(const StreamedProblem& problem, const Prologue& prologue) {
  PatchShape shape{INT64_MAX, INT64_MAX};
  for (const PrologueInput& input : prologue.inputs()) {
    shape.n = std::min(shape.n, largest_extent(runs_along(problem, input, problem.n)));
    shape.k = std::min(shape.k, largest_extent(runs_along(problem, input, problem.k)));
  }
  return shape;
}

PatchLayout::PatchLayout(const StreamedProblem& problem, const PrologueInput& input,
                         PatchShape shape)
    : input_(input),
      n_(runs_along(problem, input, problem.n)),
      k_(runs_along(problem, input, problem.k)) {
  Dims strides;
  for (; shape.k > 1; shape.k /= 2) strides.push_back(take_bit(k_));
  for (; shape.n > 1; shape.n /= 2) strides.push_back(take_bit(n_));
  std::ranges::copy(runs_along(problem, input, problem.batch), std::back_inserter(n_));
  n_ = merged_runs(n_);
  k_ = merged_runs(k_);

  // Nibbles make lines only if those start at whole bytes.
  const auto is_odd = [](std::int64_t stride) { return stride % 2 != 0; };
  const bool has_lines =
      !input.memory.is_iota() &&
      (input.bits > 4 || (lines_start_at(2) && std::ranges::count_if(strides, is_odd) == 1));
  places_.resize(strides.size());
  while (has_lines && line_bytes() < static_cast<std::int64_t>(widest_access)) {
    const auto next = std::ranges::find(strides, width_);
    if (next == strides.end()) break;
    places_[static_cast<std::size_t>(next - strides.begin())] = std::exchange(*next, 0);
    width_ *= 2;
  }
  for (std::size_t bit = 0; bit < strides.size(); ++bit) {
    if (strides[bit] == 0) continue;
    places_[bit] = width_ * lines();
    line_strides_.push_back(strides[bit]);
  }
}

std::int64_t PatchLayout::registers() const {
  if (input_.memory.is_iota()) return 0;
  // A lone nibble comes with its place in its byte.
  return lines() * (width_ * input_.bits < 8 ? 2 : ceil_div(line_bytes(), 4));
}

bool PatchLayout::lines_start_at(std::int64_t multiple) const {
  const auto is_multiple = [&](std::int64_t elements) { return elements % multiple == 0; };
  return is_multiple(input_.origin) && std::ranges::all_of(line_strides_, is_multiple) &&
         std::ranges::all_of(n_, is_multiple, &Run::stride) &&
         std::ranges::all_of(k_, is_multiple, &Run::stride);
}

std::string PatchLayout::write(KernelWriter& writer, bool has_ring) const {
  const std::int64_t unit = input_.bits == 4 && width_ > 1 ? 2 : 1;
  const auto index = [&](std::int64_t elements) {
    const std::int64_t value = elements / unit;
    return std::abs(value) <= 1 ? std::to_string(value) : writer.index(value);
  };
  const auto layout_of = [&](std::vector<Run> runs) {
    for (Run& run : runs) run.stride /= unit;
    return writer.layout(runs);
  };
  const Typed n = layout_of(n_);
  const Typed k = layout_of(k_);
  std::vector<std::string> strides;
  strides.reserve(line_strides_.size());
  for (const std::int64_t stride : line_strides_) strides.push_back(index(stride));
  const Typed layout{
      fmt::format("PatchLayout<{}, {}, {}, {}>", writer.index_type(), n.type, k.type,
                  strides.size()),
      fmt::format("{{{}, {}, {}, {{{}}}}}", index(input_.origin), n.value, k.value, join(strides))};
  const std::string places = fmt::format("BitPlaces<{}>", join(places_));
  const View& memory = input_.memory;
  if (memory.is_iota())
    return fmt::format("PatchIota<{}, {}>{{{}}}", places, layout.type, layout.value);

  const bool is_aligned = lines_start_at(width_) &&
                          static_cast<std::int64_t>(memory.align) >= line_bytes() &&
                          memory.offset * bytes_per_element(memory.dtype) % line_bytes() == 0;
  const std::string_view type = stored_name(input_.dtype);
  return fmt::format("PatchInput<{}, {}, {}, {}, {}, {}, {}>{{{}, {}}}", type, input_.bits, places,
                     width_, is_aligned, is_aligned && has_ring, layout.type,
                     writer.pointer(memory, type), layout.value);
}

}  // namespace kiln::contraction
