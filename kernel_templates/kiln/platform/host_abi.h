// The contract between a kernel compiled for the host and the driver that runs it. Both include
// this file, and the cache key covers it, so the two cannot drift apart.
#pragma once

namespace kiln::host_abi {

struct Index3 {
  unsigned x, y, z;
};

/// One bit for each lane of a wave.
using Lanes = unsigned long long;

/// What the lanes at one exchange have brought. It holds until the lane that reads it next waits.
struct Exchange {
  Lanes present;
  unsigned long long words[64];
};

/// One block in progress. The driver updates `thread_index` whenever it starts a lane.
struct Block {
  Index3 thread_index, block_index, block_size, grid_size;
  /// Set by the kernel: its threadIdx, which the driver restores whenever it resumes a lane.
  void* thread_variable;
  void* dynamic_shared;
  bool is_cooperative;
  /// Set by the kernel: whether a barrier or an exchange that not all threads reach is an error.
  bool is_strict;
  /// `site` tells barriers apart, so that lanes waiting at different ones are found out.
  /// Returns how many threads voted true.
  int (*barrier)(Block*, int site, bool vote);
  void (*grid_barrier)(Block*);
  /// Meets the other `lanes`. With a `site` other than 0, it meets those that come to that line.
  const Exchange* (*exchange)(Block*, Lanes lanes, int site, unsigned long long word);
  /// Ends the launch with an error, and does not return.
  void (*trap)(Block*, const char* why);
};

/// Runs one lane. `arguments` holds the parameters in order, each at its natural alignment.
using Entry = void (*)(void* block, const unsigned char* arguments);

}  // namespace kiln::host_abi
