// From a configuration to its kernels: any copies of the operands, the GEMM, and split-K's
// reduction. Unlike the configuration, these may depend on the addresses' alignment and on the
// mode.
#pragma once

#include "runtime/families/contract/configs.h"
#include "runtime/families/contract/direct_config.h"
#include "runtime/families/contract/grouped_config.h"
#include "runtime/families/contract/persistent_config.h"

namespace kiln::contraction {

/// See kernel_templates/kiln/contract/persistent.h.
Kernels emit_persistent(const Gemm& gemm, const PersistentShape& shape, PersistentConfig config,
                        const Planning& planning, Scratch& scratch);

/// See kernel_templates/kiln/contract/tiled.h.
Kernels emit_tiled(const Gemm& gemm, const TiledConfig& config, const Planning& planning,
                   Scratch& scratch);

/// For a GEMM in_direct_order(). See kernel_templates/kiln/contract/direct.h.
Kernels emit_direct(Gemm gemm, const DirectConfig& config, const Planning& planning,
                    Scratch& scratch);

/// See kernel_templates/kiln/contract/grouped.h and grouped_gradient.h.
Kernels emit_grouped(const Gemm& gemm, const GroupedShape& shape, const GroupedConfig& config,
                     const Planning& planning, Scratch& scratch);

/// See kernel_templates/kiln/contract/batched.h.
Kernels emit_batched(const Gemm& gemm, const Planning& planning, Scratch& scratch);

}  // namespace kiln::contraction
