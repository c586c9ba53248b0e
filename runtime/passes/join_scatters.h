#pragma once

#include "runtime/passes/configure.h"

namespace kiln::passes {

/// Where a small map and a scatter read one value, and neither needs the other, the two tasks
/// become one. So a decode step rotates its queries in the kernel that writes its keys to the
/// cache.
Tasks join_scatters(Tasks tasks, const Tunings& tunings = {});

}  // namespace kiln::passes
