#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "kernel_templates/kiln/platform/host_abi.h"
#include "runtime/backends/driver.h"
#include "runtime/backends/host/fiber.h"

namespace kiln::host {

/// Runs one launch's blocks on the calling thread, one at a time.
///
/// A fiber takes lane after lane until one of them waits at a barrier or a shuffle; only then does
/// the next lane need a fiber of its own. So a kernel that never waits runs as a plain loop.
class BlockRunner : private host_abi::Block {
 public:
  BlockRunner(host_abi::Entry entry, const Geometry& geometry, const std::byte* arguments,
              int wave_size);

  /// Throws if the lanes diverge at a barrier or a shuffle.
  void run(std::uint64_t block_number);

 private:
  enum class State { finished, at_barrier, at_shuffle };

  struct Lane {
    host_abi::Index3 index{};
    State state = State::finished;
    Fiber* fiber = nullptr;
    int site_or_source = 0;
    unsigned offered = 0;
    unsigned received = 0;
  };

  struct alignas(16) Chunk {
    std::array<std::byte, 16> bytes;
  };

  [[noreturn]] void run_fresh_lanes();
  /// Called by the running lane. Returns when the others have caught up.
  Lane& wait(State state, int site_or_source, unsigned offered);
  void resume(std::span<Lane> lanes);
  bool complete_shuffle(std::span<Lane> wave);
  void complete_barrier();
  [[noreturn]] void diverged(const char* how) const;

  host_abi::Entry entry_;
  const std::byte* arguments_;
  std::size_t wave_size_;
  std::vector<Chunk> shared_;
  std::vector<Lane> lanes_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  Fiber* running_fiber_ = nullptr;
  Lane* running_lane_ = nullptr;
  std::size_t started_ = 0;
  std::size_t waiting_ = 0;
};

}  // namespace kiln::host
