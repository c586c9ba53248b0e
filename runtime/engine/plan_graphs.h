#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/backends/kernel_launch.h"

namespace kiln {

struct BoundPlan;

/// The driver graphs of one plan. Each serves one stream, since a graph's launches wait for each
/// other. Thread-safe, and no thread waits for another: one that finds its graph in use does
/// without.
class PlanGraphs {
 public:
  /// Gives how many kernels it launched. Nothing if it has no graph for this launch, and then the
  /// caller must launch them. The stream is not being captured.
  std::optional<std::size_t> launch(const BoundPlan& bound);
  /// Frees those that are not in use. Later launches build them again.
  void clear();

 private:
  /// A graph, and the launch that it was last set for.
  class Recording {
   public:
    /// False if the driver has no graphs.
    bool build(const BoundPlan& bound);
    /// Sets the kernels whose arguments have changed. False if the launch skips other kernels.
    bool update(const BoundPlan& bound);

    std::unique_ptr<DriverGraph> graph;
    std::size_t kernels = 0;

   private:
    /// For each of the plan's kernels.
    std::vector<bool> is_skipped_;
    /// What fills the gaps of those that are not skipped, in order.
    std::vector<std::uint64_t> values_;
  };

  struct Slot {
    void give_to(StreamId owner);
    /// Whether it now has a graph that is set for this launch.
    bool prepare(const BoundPlan& bound);

    /// 0 while it is free.
    std::atomic<StreamId> stream = 0;
    /// As a count of the plan's launches.
    std::atomic<std::uint64_t> last_use = 0;
    /// The rest is the thread's that has set this.
    std::atomic<bool> in_use = false;
    /// The launches in a row that found no graph to suit them.
    std::uint64_t misses = 0;
    Recording recording;
  };

  /// The stream's, or one that it can take over; in either case now in use. Null if there is none.
  Slot* claim(StreamId stream);

  std::atomic<std::uint64_t> launches_ = 0;
  std::array<Slot, 8> slots_;
};

}  // namespace kiln
