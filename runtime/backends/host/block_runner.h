#pragma once

#include <array>
#include <barrier>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <vector>

#include "kernel_templates/kiln/platform/host_abi.h"
#include "runtime/backends/host/fiber.h"
#include "runtime/core/geometry.h"

namespace kiln::host {

/// What all the blocks of one launch share.
struct GridLaunch {
  host_abi::Entry entry;
  Geometry geometry;
  const std::byte* arguments;
  std::size_t wave_size;
  /// Null unless all the blocks run at once.
  std::barrier<>* grid_barrier = nullptr;
};

/// Runs one launch's blocks on the calling thread, one at a time.
///
/// A fiber takes lane after lane until one of them waits at a barrier or an exchange; only then
/// does the next lane need a fiber of its own. So a kernel that never waits runs as a plain loop.
class BlockRunner : private host_abi::Block {
 public:
  explicit BlockRunner(const GridLaunch& launch);

  /// Throws if a lane traps, or if the lanes of a strict kernel diverge.
  void run(std::uint64_t block_number);

 private:
  enum class State { finished, at_exchange, at_barrier, at_grid_barrier };

  /// Lanes with equal meetings wait for each other.
  struct Meeting {
    State state = State::finished;
    int site = 0;
    host_abi::Lanes lanes = 0;

    bool operator==(const Meeting&) const = default;
  };

  struct Lane {
    host_abi::Index3 index{};
    Fiber* fiber = nullptr;
    Meeting meeting;
    std::uint64_t word = 0;
  };

  struct alignas(16) Chunk {
    std::array<std::byte, 16> bytes;
  };

  [[noreturn]] void run_fresh_lanes();
  /// Called by the running lane. Returns when the others have caught up.
  void wait(const Meeting& meeting, std::uint64_t word);
  void enter(Fiber& fiber);
  void resume(Lane& lane);
  /// The lanes at the exchange that is to end next, or none if the wave is at no exchange.
  host_abi::Lanes next_exchange(std::span<const Lane> wave) const;
  void complete_exchange(std::span<Lane> wave, host_abi::Lanes present);
  void complete_barrier();
  [[noreturn]] void diverged(std::string_view how) const;

  GridLaunch launch_;
  std::vector<Chunk> shared_;
  std::vector<Lane> lanes_;
  std::deque<Fiber> fibers_;
  std::vector<Fiber*> idle_;
  Fiber* running_fiber_ = nullptr;
  Lane* running_lane_ = nullptr;
  std::size_t started_ = 0;
  std::size_t waiting_ = 0;
  host_abi::Exchange exchange_{};
  int ayes_ = 0;
  const char* trapped_ = nullptr;
};

}  // namespace kiln::host
