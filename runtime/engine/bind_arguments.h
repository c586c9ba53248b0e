#pragma once

#include <kiln/module.h>

#include <span>

#include "runtime/backends/compiler.h"
#include "runtime/families/kernel.h"

namespace kiln {

/// Lays a user's operator's arguments out as its compiled kernel takes them, each converted to its
/// parameter's type. From then on it launches as Kiln's own kernels do. Refuses arguments that do
/// not match the parameters.
void bind_arguments(KernelCall& call, const KernelSymbol& kernel,
                    std::span<const ParameterType> types);

}  // namespace kiln
