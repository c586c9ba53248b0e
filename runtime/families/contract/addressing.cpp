#include "runtime/families/contract/addressing.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln::contraction {
namespace {

bool is_zero(std::int64_t value) { return value == 0; }

}  // namespace

std::int64_t AxisGroup::size(const Dims& shape) const {
  std::int64_t size = 1;
  for (std::size_t axis = begin; axis < end; ++axis) size *= shape[axis];
  return size;
}

std::vector<Run> runs_without(Dims shape, const View& view, AxisGroup axes) {
  Dims strides = view.strides;
  for (Dims* dims : {&shape, &strides}) {
    dims->erase(dims->begin() + static_cast<std::ptrdiff_t>(axes.begin),
                dims->begin() + static_cast<std::ptrdiff_t>(axes.end));
  }
  return runs_of(shape, strides);
}

bool moves_along(const View& view, AxisGroup axes) {
  return !std::ranges::all_of(std::span(view.strides).subspan(axes.begin, axes.end - axes.begin),
                              is_zero);
}

std::vector<StepRun> runs_over(const Dims& shape, std::span<const View> parts, AxisGroup group) {
  std::vector<StepRun> runs;
  for (std::size_t axis = group.end; axis-- > group.begin;) {
    const auto continues = [&](std::int64_t inner, std::int64_t outer) {
      return inner * runs.back().extent == outer;
    };
    if (shape[axis] == 1) continue;
    Dims step;
    for (const View& part : parts) step.push_back(part.strides[axis]);
    if (!runs.empty() && std::ranges::equal(runs.back().step, step, continues)) {
      runs.back().extent *= shape[axis];
    } else {
      runs.push_back({shape[axis], std::move(step)});
    }
  }
  if (runs.empty()) runs.push_back({1, Dims(parts.size())});
  return runs;
}

Addressing::Addressing(const GemmOperand& operand, Dims shape)
    : shape_(std::move(shape)), parts_{operand.tensor.view}, bounds_{0} {
  parts_[0].strides.assign(shape_.size(), 0);
  for (std::size_t own = 0; own < operand.coordinates.size(); ++own) {
    const View& coordinate = operand.coordinates[own];
    const std::int64_t stride = operand.tensor.view.strides[own];
    parts_[0].offset += coordinate.offset * stride;
    for (std::size_t axis = 0; axis < shape_.size(); ++axis)
      parts_[0].strides[axis] += coordinate.strides[axis] * stride;
    const Reach reach = reach_of(shape_, coordinate.strides);
    if (coordinate.offset + reach.begin < 0 ||
        coordinate.offset + reach.end > operand.tensor.shape[own]) {
      parts_.push_back(coordinate);
      bounds_.push_back(operand.tensor.shape[own]);
    }
  }
}

Dims Addressing::step(std::size_t axis) const {
  Dims step;
  for (const View& part : parts_) step.push_back(axis < shape_.size() ? part.strides[axis] : 0);
  return step;
}

bool Addressing::moves_along(std::size_t axis) const {
  return !std::ranges::all_of(step(axis), is_zero);
}

std::int64_t Addressing::width_along(AxisGroup group) const {
  const std::vector<StepRun> own = runs(group);
  if (own[0].step[0] != 1 || !std::all_of(own[0].step.begin() + 1, own[0].step.end(), is_zero))
    return 1;
  // The lowest set bit of all that a pack's start must be a multiple of.
  std::int64_t multiples =
      static_cast<std::int64_t>(data().align) / bytes_per_element(data().dtype) | data().offset;
  if (own.size() > 1) multiples |= own[0].extent;
  for (std::size_t i = 1; i < own.size(); ++i) multiples |= own[i].step[0];
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (axis < group.begin || axis >= group.end) multiples |= data().strides[axis];
  }
  return multiples & -multiples;
}

bool Addressing::fits_32_bits() const {
  return std::ranges::all_of(parts_, [&](const View& part) {
    return kiln::fits_32_bits(reach_of(shape_, part.strides).size() +
                              (part.is_iota() ? std::abs(part.offset) : 0));
  });
}

void Addressing::coarsen(std::size_t axis, std::int64_t count) {
  shape_[axis] /= count;
  for (View& part : parts_) part.strides[axis] *= count;
}

std::string Addressing::write_location(KernelWriter& writer, const Dims& location) {
  std::vector<std::string> values;
  // These small steps are part of the layout's class, so even a dynamic kernel knows them.
  for (const std::int64_t value : location)
    values.push_back(std::abs(value) <= 1 ? std::to_string(value) : writer.index(value));
  return "{{" + join(values) + "}}";
}

std::string Addressing::write_runs(KernelWriter& writer, const std::vector<StepRun>& runs) {
  std::vector<std::string> steps;
  std::vector<std::string> extents;
  for (const StepRun& run : runs) {
    steps.push_back(write_location(writer, run.step));
    if (&run != &runs.back()) extents.push_back(writer.extent(run.extent).value);
  }
  return fmt::format("{{{{{}}}, {{{}}}}}", join(steps), join(extents));
}

std::string Addressing::write(KernelWriter& writer, AxisGroup batch, AxisGroup mn,
                              AxisGroup k) const {
  Dims origin = {0};
  for (std::size_t i = 1; i < parts_.size(); ++i) origin.push_back(parts_[i].offset);
  std::vector fields = {writer.source(data()), write_location(writer, origin),
                        write_location(writer, bounds_)};
  std::vector<std::size_t> ranks;
  for (const AxisGroup group : {batch, mn, k}) {
    const std::vector<StepRun> all = runs(group);
    ranks.push_back(all.size());
    fields.push_back(write_runs(writer, all));
  }
  return fmt::format("GemmOperand<{}, {}, {}, {}>{{{}}}", short_name(data().dtype),
                     writer.index_type(), parts_.size() - 1, join(ranks), join(fields));
}

}  // namespace kiln::contraction
