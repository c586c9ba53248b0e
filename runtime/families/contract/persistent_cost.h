// The cost model of the persistent kernel.
#pragma once

#include "runtime/families/contract/persistent_config.h"

namespace kiln::contraction {

/// How many can run at once.
std::int64_t resident_clusters(const Cluster& cluster, const Target& target);

/// Of a kernel that keeps the multiprocessors busy for so long, and moves so many bytes meanwhile.
double kernel_cycles(double busy_cycles, double bytes);

/// Of the whole card, with split-K's reduction.
double expected_cycles(const PersistentConfig& config, const PersistentShape& shape,
                       const Target& target);

}  // namespace kiln::contraction
