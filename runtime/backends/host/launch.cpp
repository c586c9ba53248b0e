#include "runtime/backends/host/launch.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "runtime/backends/host/block_runner.h"
#include "runtime/core/parallel.h"
#include "runtime/core/scope_exit.h"

namespace kiln::host {
namespace {

/// Starting a thread costs about as much as running this many simple lanes.
constexpr std::uint64_t lanes_per_thread = 8192;

void run_in_turn(const GridLaunch& launch) {
  const std::uint64_t cores = core_count();
  const std::uint64_t blocks = volume(launch.geometry.grid);
  // Blocks start in order, as on a GPU, so one may wait for an earlier one.
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&] {
    const ScopeExit stop_the_others([&] { next = blocks; });
    BlockRunner runner(launch);
    for (std::uint64_t block = next++; block < blocks; block = next++) runner.run(block);
  };
  const std::uint64_t threads = std::min(
      {blocks * volume(launch.geometry.block) / lanes_per_thread, blocks, cores, most_threads});
  std::vector<std::future<void>> helpers;
  for (std::uint64_t i = 1; i < threads; ++i)
    helpers.push_back(std::async(std::launch::async, work));
  work();
  for (std::future<void>& helper : helpers) helper.get();
}

/// Each block has a thread, since __shared__ variables are thread-local.
void run_together(GridLaunch launch) {
  const std::uint64_t blocks = volume(launch.geometry.grid);
  std::barrier<> grid_barrier(static_cast<std::ptrdiff_t>(blocks));
  launch.grid_barrier = &grid_barrier;

  std::vector<std::future<void>> threads;
  threads.reserve(blocks);
  // A block that has ended, failed or never started holds up no other.
  const ScopeExit excuse_the_rest([&] {
    for (std::uint64_t block = threads.size(); block < blocks; ++block)
      grid_barrier.arrive_and_drop();
  });
  for (std::uint64_t block = 0; block < blocks; ++block) {
    threads.push_back(std::async(std::launch::async, [&, block] {
      const ScopeExit leave([&] { grid_barrier.arrive_and_drop(); });
      BlockRunner(launch).run(block);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace

void run_grid(host_abi::Entry entry, const Geometry& geometry, const std::byte* arguments,
              int wave_size) {
  const GridLaunch launch{entry, geometry, arguments, static_cast<std::size_t>(wave_size)};
  if (geometry.cooperative) return run_together(launch);
  run_in_turn(launch);
}

}  // namespace kiln::host
