#include "runtime/families/contract/persistent_shape.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "runtime/core/dtype.h"
#include "runtime/core/layout.h"
#include "runtime/families/contract/epilogue.h"
#include "runtime/families/contract/tma_layout.h"

namespace kiln::contraction {
namespace {

std::optional<PersistentShape::Operand> describe_operand(const Gemm& gemm, std::size_t number) {
  const OperandLayout given(gemm, number);
  // Even a packed operand must have a copy to fall back on, for a misaligned address.
  const bool needs_k_major = !is_half(gemm.dtype());
  const bool suits = given.is_packed() && !(needs_k_major && given.mn_major);
  Scratch trial(0);
  const std::optional<OperandLayout> copy =
      suits || needs_k_major ? packed_copy(gemm, number, suits && given.mn_major, trial)
                             : packed_copy(gemm, number, trial);
  if (!copy || !(suits || copy_pays(gemm, number))) return std::nullopt;
  const OperandLayout& layout = suits ? given : *copy;
  const std::optional<TmaLayout> tma = TmaLayout::of(layout, gemm.shape);
  // Only TMA rounds to TF32, and only TMA loads twins.
  const auto has_any_tile = [](const std::optional<TmaLayout>& each) {
    return each && each->mn_run == 0;
  };
  if ((gemm.dtype() == DType::float32 || (gemm.twin && number == 1)) &&
      !(has_any_tile(tma) && has_any_tile(TmaLayout::of(*copy, gemm.shape))))
    return std::nullopt;
  const Placed& tensor = layout.operand.tensor;
  const std::int64_t elements =
      std::min(distinct_elements(tensor.shape, tensor.view),
               gemm.size(gemm.batch) * gemm.size(gemm.mn(number)) * gemm.size(gemm.k));
  const std::int64_t pitch = layout.addressing.runs(layout.across_lines())[0].step[0];
  return PersistentShape::Operand{
      .mn_major = layout.mn_major,
      .has_map = tma.has_value(),
      .is_im2col = tma && tma->map.im2col,
      .mn_run = tma ? tma->mn_run : 0,
      .bytes = elements * bytes_per_element(gemm.dtype()),
      .line_alignment = std::gcd(pitch * bytes_per_element(gemm.dtype()), cache_line_bytes)};
}

void describe_epilogue(Gemm gemm, PersistentShape& shape) {
  shape.result_bytes = 0;
  for (View* view : gemm.epilogue_views()) {
    view->align = widest_access;
    if (view->is_iota() || view->buffer == product_buffer) continue;
    shape.result_bytes +=
        static_cast<double>(distinct_elements(gemm.shape, *view) * bytes_per_element(view->dtype)) /
        static_cast<double>(gemm.output_elements());
  }
  for (const Expression::Term& term : gemm.expression.terms)
    shape.result_instructions += term.kind == Expression::Term::Kind::apply ? term.functor.cost : 0;
  Scratch unused(0);
  const Epilogue epilogue(gemm, 1, unused);
  shape.stores_by_tma = epilogue.tma_map(gemm, 32).has_value();
  shape.loads_per_element = epilogue.loads_per_element(gemm);
}

}  // namespace

std::int64_t PersistentShape::tile_k() const { return panel_bytes / bytes_per_element(dtype); }

double PersistentShape::fraction_of_k(double waves) const {
  if (phase_taps.empty()) return 1;
  double mean = 0;
  double most = 0;
  for (const std::uint32_t taps : phase_taps) {
    const double own = static_cast<double>(std::popcount(taps) * k_tiles_per_tap * tile_k()) /
                       static_cast<double>(k);
    mean += own / static_cast<double>(phase_taps.size());
    most = std::max(most, own);
  }
  return mean + (most - mean) / waves;
}

bool PersistentShape::loads_by_tma(std::size_t operand, std::int64_t tile_mn) const {
  const Operand& own = operands.at(operand);
  return own.has_map &&
         (own.mn_run == 0 || (own.mn_major ? tile_mn % tile_k() : own.mn_run % tile_mn) == 0);
}

std::optional<PersistentShape> persistent_shape(const Gemm& given, const Target& target) {
  const DType dtype = given.dtype();
  if (!target.matrix.wgmma || !(is_half(dtype) || is_float8(dtype) || dtype == DType::int8 ||
                                (dtype == DType::float32 && given.tf32)))
    return std::nullopt;
  const Gemm gemm = given.aligned();
  PersistentShape shape{dtype, gemm.size(gemm.batch), gemm.size(gemm.m), gemm.size(gemm.n),
                        gemm.size(gemm.k)};
  for (std::size_t number = 0; number < 2; ++number) {
    const std::optional<PersistentShape::Operand> operand = describe_operand(gemm, number);
    if (!operand) return std::nullopt;
    shape.operands.at(number) = *operand;
  }
  if (gemm.twin) {
    const std::optional<PersistentShape::Operand> twin = describe_operand(gemm.of_twin(), 1);
    if (!twin || twin->mn_major != shape.operands[1].mn_major) return std::nullopt;
    shape.products = 2;
    shape.operands[1].bytes += twin->bytes;
  }
  describe_epilogue(gemm, shape);
  return shape;
}

std::optional<PersistentShape> persistent_shape(const PhasedGemm& phased, const Target& target) {
  std::optional<PersistentShape> shape = persistent_shape(phased.gemm, target);
  const std::int64_t channels = phased.gemm.shape.back();
  if (!shape || channels % shape->tile_k() != 0) return std::nullopt;
  shape->phase_taps = phased.taps;
  shape->k_tiles_per_tap = channels / shape->tile_k();
  return shape;
}

}  // namespace kiln::contraction
