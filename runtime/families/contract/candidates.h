// The kernels that can run a GEMM, which are the options of "contract.tile".
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

struct Candidate {
  std::string name;
  /// Asks for the kernel's own tunable parameters, and writes it.
  std::function<Kernels(Scratch&)> emit;
  bool is_persistent = false;
};

/// In front, if it should be the default.
void add_candidate(std::vector<Candidate>& all, bool is_preferred, Candidate candidate);

/// The default comes first. They refer to both arguments.
std::vector<Candidate> candidates_for(const Gemm& gemm, const Planning& planning);

bool prefers_persistent(const Gemm& gemm, const Target& target);

/// What the best of the kernels with tiles is expected to take.
double usual_cycles(const Gemm& gemm, const Target& target);

}  // namespace kiln::contraction
