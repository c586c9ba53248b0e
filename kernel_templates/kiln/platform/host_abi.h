// The contract between a kernel compiled for the host and the driver that runs it. Both include
// this file, and the cache key covers it, so the two cannot drift apart.
#pragma once

namespace kiln::host_abi {

struct Index3 {
  unsigned x, y, z;
};

/// One block in progress. The driver updates `thread_index` whenever it switches lanes.
struct Block {
  Index3 thread_index, block_index, block_size, grid_size;
  void* dynamic_shared;
  /// `site` tells barriers apart, so that lanes waiting at different ones are found out.
  void (*barrier)(Block*, int site);
  unsigned (*shuffle)(Block*, unsigned word, int lane);
};

/// Runs one lane. `arguments` holds the parameters in order, each at its natural alignment.
using Entry = void (*)(Block*, const unsigned char* arguments);

}  // namespace kiln::host_abi
