// The kernel for a very few rows. See kernel_templates/kiln/contract/gemv.h.
#pragma once

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

bool allows_gemv(const Gemm& gemm);
bool prefers_gemv(const Gemm& gemm, const Target& target);
Kernels plan_gemv(const Gemm& gemm, const Planning& planning, Scratch& scratch);

}  // namespace kiln::contraction
