// See ProblemShape in kernel_templates/kiln/contract/work_tile.h.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/text.h"
#include "runtime/families/kernel_writer.h"

namespace kiln::contraction {

struct ProblemSizes {
  std::int64_t batch, m, n, k, k_tiles_per_split, work_tiles;

  Typed write(KernelWriter& writer) const {
    std::vector<std::string> sizes;
    for (const std::int64_t size : {batch, m, n, k, k_tiles_per_split, work_tiles})
      sizes.push_back(writer.index(size));
    return {fmt::format("ProblemShape<{}>", writer.index_type()), "{" + join(sizes) + "}"};
  }
};

}  // namespace kiln::contraction
