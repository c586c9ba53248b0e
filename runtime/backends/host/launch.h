#pragma once

#include <cstddef>
#include <cstdint>

#include "kernel_templates/kiln/platform/host_abi.h"
#include "runtime/core/geometry.h"

namespace kiln::host {

/// Each may map 1,024 stacks, and Linux allows a process 65,530 mappings.
constexpr std::uint64_t most_threads = 16;

/// Runs all of a launch's blocks on the machine's cores, and returns when they are done.
void run_grid(host_abi::Entry entry, const Geometry& geometry, const std::byte* arguments,
              int wave_size);

}  // namespace kiln::host
