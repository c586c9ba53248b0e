#include "runtime/families/contract/contract.h"

#include "runtime/core/layout.h"
#include "runtime/families/contract/candidates.h"
#include "runtime/families/contract/direct_config.h"
#include "runtime/families/contract/gemv.h"
#include "runtime/families/contract/operand_layout.h"
#include "runtime/families/contract/persistent_config.h"

namespace kiln {

std::vector<View*> ContractProblem::epilogue_views() {
  std::vector<View*> all;
  for (Load& load : inputs) {
    for (View& view : load.views) all.push_back(&view);
  }
  for (View& view : outputs) all.push_back(&view);
  return all;
}

std::vector<View*> ContractProblem::views() {
  std::vector<View*> all = epilogue_views();
  for (GemmOperand& operand : operands) {
    for (View& view : operand.coordinates) all.push_back(&view);
  }
  return all;
}

std::optional<Dims> wanted_strides(const ContractProblem& problem, std::size_t operand) {
  const contraction::Gemm gemm = contraction::Gemm(problem).aligned();
  if (contraction::prefers_direct(gemm)) return std::nullopt;
  return contraction::strides_of_copy(gemm, gemm.swapped ? 1 - operand : operand);
}

std::optional<Dims> best_strides(const ContractProblem& problem, std::size_t operand) {
  const contraction::Gemm gemm = contraction::Gemm(problem).aligned();
  const std::size_t number = gemm.swapped ? 1 - operand : operand;
  const contraction::OperandLayout present(gemm, number);
  // Matrix instructions transpose only 16-bit operands for nothing.
  const bool wants_k_major = size_of(gemm.dtype()) == 1 || gemm.tf32;
  if (contraction::prefers_direct(gemm) ||
      (present.is_packed() && !(present.mn_major && wants_k_major)))
    return std::nullopt;
  Scratch trial(0);
  auto copy = contraction::packed_copy(gemm, number, false, trial);
  if (!copy && !present.is_packed()) copy = contraction::packed_copy(gemm, number, true, trial);
  return copy ? std::optional(copy->operand.tensor.view.strides) : std::nullopt;
}

bool pairing_pays(const ContractProblem& paired, const ContractProblem& first,
                  const ContractProblem& second, const Target& target) {
  using contraction::Gemm;
  const Gemm gemm(paired);
  if (gemm.swapped) return false;
  if (contraction::prefers_gemv(gemm, target)) return true;
  return contraction::persistent_shape(gemm, target) &&
         usual_cycles(gemm, target) <
             usual_cycles(Gemm(first), target) + usual_cycles(Gemm(second), target);
}

bool prologue_pays(const ContractProblem& problem, const Target& target) {
  return contraction::prefers_gemv(contraction::Gemm(problem), target);
}

std::optional<Target> share_for_siblings(const ContractProblem& problem, std::size_t siblings,
                                         const Target& target) {
  // Beyond this, a launch and its last epilogue are a few percent of the time.
  constexpr double longest_cycles = 100'000;
  const contraction::Gemm gemm = contraction::Gemm(problem).aligned();
  if (gemm.twin || !contraction::persistent_shape(gemm, target)) return std::nullopt;
  Target share = target;
  share.multiprocessors /= static_cast<std::int64_t>(siblings);
  const double alone = usual_cycles(gemm, target);
  const bool pays =
      alone < longest_cycles && usual_cycles(gemm, share) < static_cast<double>(siblings) * alone;
  return pays && contraction::prefers_persistent(gemm, share) ? std::optional(share) : std::nullopt;
}

Kernels plan_contract(ContractProblem problem, const Planning& planning, Scratch& scratch) {
  const contraction::Gemm gemm(std::move(problem));
  if (gemm.prologue) return contraction::plan_gemv(gemm, planning, scratch);
  const std::vector<contraction::Candidate> candidates =
      contraction::candidates_for(gemm, planning);
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const contraction::Candidate& candidate : candidates) names.push_back(candidate.name);
  return candidates[planning.tunables.choose("contract.tile", std::move(names), 0)].emit(scratch);
}

}  // namespace kiln
