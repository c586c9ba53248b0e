// The kernels that serve a range of lengths.
#pragma once

#include "runtime/core/parallel.h"
#include "runtime/engine/compilation.h"

namespace kiln {

struct Survey {
  struct Need {
    Source source;
    /// The first lengths that need it, and how it is launched there.
    Dims lengths;
    passes::Dispatch dispatch;
  };

  /// In the order in which growing lengths first need them.
  std::vector<Need> kernels;
  /// The most that any length needs.
  std::size_t workspace_bytes = 0;
};

/// Where a kernel depends on a graph's constants: whether the one for any constants counts too.
enum class Constants { as_given, any };

/// Plans the computation at every value of its lengths, as a plain call would be planned, and so
/// with the same bits. Dynamic kernels differ only in their configurations, of which there are few.
/// Values at which the computation is refused are left out, with a warning.
Survey survey(const Computation& computation, Constants constants, const Target& target,
              StoredTunings& stored, const Parallelism& parallelism, const Log& log);

}  // namespace kiln
