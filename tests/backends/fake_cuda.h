// What the stand-in for libcuda has, and what it has seen.
#pragma once

#include <string>
#include <vector>

struct FakeCudaRecord {
  /// Some virtual GPUs have none.
  bool has_pools = true;
  /// Allocations, streams, events, modules and pools that were made and not yet released.
  int alive = 0;
  /// Calls that the real driver would refuse, or that would corrupt it.
  std::vector<std::string> mistakes;
  /// Of the last cuLaunchKernelEx: grid, block and shared bytes, then each attribute's id and the
  /// first three words of its value.
  std::vector<unsigned> configured_launch;
  /// The last that was looked for.
  std::string variable;
};

extern "C" FakeCudaRecord* fake_cuda_record();
