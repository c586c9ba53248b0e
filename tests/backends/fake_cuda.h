// What the stand-in for libcuda has, and what it has seen.
#pragma once

#include <functional>
#include <string>
#include <vector>

struct FakeCudaRecord {
  struct Kernel {
    /// Whether it may start before the one ahead of it ends.
    bool dependent = false;
    bool from_graph = false;
  };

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
  /// All that were queued or captured.
  std::vector<Kernel> kernels{};
  /// Executable graphs: how many were made, how many still exist, and the nodes that were updated.
  int instantiated = 0;
  int graphs = 0;
  int updates = 0;
  bool refuses_graphs = false;
  /// It is called as a graph's launch begins, with no lock held.
  std::function<void()> on_graph_launch{};
};

extern "C" FakeCudaRecord* fake_cuda_record();
