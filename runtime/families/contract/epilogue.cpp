#include "runtime/families/contract/epilogue.h"

#include <algorithm>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/access.h"
#include "runtime/families/load_writer.h"

namespace kiln::contraction {
namespace {

using Term = Expression::Term;

/// Of a TmaEpilogue. A thread holds its part of each in registers while it multiplies.
constexpr std::size_t most_tma_inputs = 4;
/// A warp loads a subtile of a PerElement input in packs, so a row has at least this much.
constexpr std::int64_t least_row_bytes = 32;

/// Whether it moves both along the axes before `n` and along the rest.
bool is_per_element(const View& view, std::size_t n) {
  return moves_along(view, {0, n}) && moves_along(view, {n, view.strides.size()});
}

/// The same, with the sum over a row of its first input in that input's place.
Expression after_sum(Expression expression, DType sum) {
  for (Term& term : expression.terms) {
    for (std::size_t& operand : term.operands) operand += 2;
    if (term.kind == Term::Kind::load && term.index == 0)
      term = {.kind = Term::Kind::convert, .dtype = term.dtype, .operands = {1}};
  }
  for (std::size_t& result : expression.results) result += 2;
  expression.terms.insert(
      expression.terms.begin(),
      {{Term::Kind::load, sum},
       {.kind = Term::Kind::reduce, .dtype = sum, .functor = {"", "Sum"}, .operands = {0}}});
  return expression;
}

}  // namespace

Epilogue::Epilogue(const ContractProblem& problem, std::int64_t split_k, Scratch& scratch)
    : products_(problem.products()),
      shape_(problem.shape),
      inputs_(problem.inputs),
      outputs_(problem.outputs),
      expression_(problem.expression) {
  const auto lay_out = [&](Dims& dims, std::int64_t for_splits) {
    dims.resize(problem.kept);
    if (split_k > 1) dims.insert(dims.begin(), for_splits);
  };
  lay_out(shape_, split_k);
  for (Load& load : inputs_) {
    for (View& view : load.views) lay_out(view.strides, 0);
  }
  for (View& view : outputs_) lay_out(view.strides, 0);
  if (split_k == 1) return;

  const DType sum = accumulator_type(problem.dtype());
  inputs_[0] = {{scratch.allocate(sum, shape_)}};
  reduction_ = {shape_, {0}, inputs_, outputs_, after_sum(expression_, sum)};
  inputs_.resize(1);
  outputs_ = inputs_[0].views;
  expression_ = {{{Term::Kind::load, sum}}, {}, {0}};
}

std::int64_t Epilogue::width_within(std::int64_t extent) const {
  std::int64_t width = 8;
  for (const View& view : outputs_) {
    while (extent % width != 0 || width * size_of(view.dtype) > widest_access ||
           !has_aligned_packs(view, runs_of(shape_, view.strides), width))
      width /= 2;
  }
  return width;
}

bool Epilogue::fits_32_bits() const {
  std::vector<View> copies = outputs_;
  for (const Load& load : std::span(inputs_).subspan(products_))
    copies.insert(copies.end(), load.views.begin(), load.views.end());
  return kiln::fits_32_bits(inputs_) && std::ranges::all_of(copies, [&](View& view) {
           return kiln::fits_32_bits(shape_, std::array{&view});
         });
}

std::string Epilogue::write_function(KernelWriter& writer) const {
  const std::string function = writer.function(expression_, inputs_, outputs_);
  return products_ == 1 ? function : fmt::format("of_both({})", function);
}

void Epilogue::write(KernelWriter& writer, std::int64_t width,
                     std::vector<std::string>& arguments) const {
  arguments.push_back(write_function(writer));
  for (const Load& load : std::span(inputs_).subspan(products_))
    arguments.push_back(write_load(writer, load, shape_, width).text());
  for (const View& view : outputs_)
    arguments.push_back(writer.output(view, runs_of(shape_, view.strides), width).text());
}

std::optional<TensorMap> Epilogue::tma_map(const Gemm& gemm, std::int64_t box_width) const {
  const std::size_t n = shape_.size() - (gemm.n.end - gemm.n.begin);
  const std::size_t m = n - (gemm.m.end - gemm.m.begin);
  const View& output = outputs_[0];
  const std::int64_t bytes = bytes_per_element(output.dtype);
  const std::span<const Load> inputs = std::span(inputs_).subspan(products_);
  const auto is_in_memory = [](const Load& load) {
    return load.is_plain() && !load.view().is_iota();
  };
  if (outputs_.size() > 1 || inputs.size() > most_tma_inputs ||
      !std::ranges::all_of(inputs, is_in_memory) || bytes > 4 ||
      box_width * bytes < least_row_bytes || !starts_aligned(output, tma_unit_bytes / bytes))
    return std::nullopt;
  std::size_t per_element = 0;
  for (const Load& load : inputs) {
    if (!is_per_element(load.view(), n)) continue;
    const std::int64_t own = bytes_per_element(load.dtype());
    if (++per_element > 1 || own > bytes || box_width * own < least_row_bytes ||
        gemm.size(gemm.n) * own % tma_unit_bytes != 0)
      return std::nullopt;
  }

  TensorMap map{.element_bytes = static_cast<std::uint32_t>(bytes),
                .rank = 3,
                .box = {static_cast<std::uint32_t>(box_width), 16, 1}};
  const std::array bounds = {shape_.size(), n, m, std::size_t{0}};
  for (std::size_t i = 0; i < map.rank; ++i) {
    const std::vector<Run> runs = runs_of(shape_, output.strides, bounds.at(i + 1), bounds.at(i));
    const std::int64_t stride =
        i > 0 && runs[0].extent == 1 ? tma_unit_bytes : runs[0].stride * bytes;
    const bool suits = i == 0 ? stride == bytes && runs[0].extent * bytes % tma_unit_bytes == 0
                              : stride > 0 && stride % tma_unit_bytes == 0;
    if (!suits || runs.size() > 1 || !kiln::fits_32_bits(runs[0].extent)) return std::nullopt;
    map.extents.at(i) = static_cast<std::uint64_t>(runs[0].extent);
    if (i > 0) map.stride_bytes.at(i - 1) = static_cast<std::uint64_t>(stride);
  }
  return map;
}

void Epilogue::write_for_tma(KernelWriter& writer, const Gemm& gemm, const TensorMap& map,
                             std::vector<std::string>& arguments) const {
  const std::size_t n = shape_.size() - (gemm.n.end - gemm.n.begin);
  arguments.push_back(fmt::format("TmaEpilogue<{}>{{{}}}", short_name(outputs_[0].dtype),
                                  writer.tensor_map(outputs_[0], map)));
  arguments.push_back(write_function(writer));
  for (const Load& load : std::span(inputs_).subspan(products_)) {
    const View& view = load.view();
    if (is_per_element(view, n)) {
      const Typed input = writer.input(view, runs_of(shape_, view.strides),
                                       tma_unit_bytes / bytes_per_element(view.dtype));
      arguments.push_back(fmt::format("PerElement<{}, {}>{{{}}}", stored_name(view.dtype),
                                      input.type, input.value));
      continue;
    }
    const bool per_row = !moves_along(view, {n, shape_.size()});
    const Typed input = writer.input(
        view, runs_of(shape_, view.strides, per_row ? 0 : n, per_row ? n : shape_.size()), 1);
    arguments.push_back(
        fmt::format("{}<{}>{{{}}}", per_row ? "PerRow" : "PerColumn", input.type, input.value));
  }
}

bool Epilogue::loads_per_element(const Gemm& gemm) const {
  const std::size_t n = shape_.size() - (gemm.n.end - gemm.n.begin);
  return std::ranges::any_of(std::span(inputs_).subspan(products_),
                             [&](const Load& load) { return is_per_element(load.view(), n); });
}

void Epilogue::append_reduction(Kernels& kernels, const Planning& planning,
                                Scratch& scratch) const {
  if (reduction_)
    std::ranges::move(plan_reduce(*reduction_, planning, scratch), std::back_inserter(kernels));
}

}  // namespace kiln::contraction
