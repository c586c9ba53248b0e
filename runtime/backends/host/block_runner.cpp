#include "runtime/backends/host/block_runner.h"

#include <algorithm>

#include "runtime/core/error.h"

namespace kiln::host {
namespace {

host_abi::Index3 unflatten(std::uint64_t number, const host_abi::Index3& size) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

}  // namespace

BlockRunner::BlockRunner(host_abi::Entry entry, const Geometry& geometry,
                         const std::byte* arguments, int wave_size)
    : Block{},
      entry_(entry),
      arguments_(arguments),
      wave_size_(static_cast<std::size_t>(wave_size)),
      shared_((geometry.shared_bytes + sizeof(Chunk) - 1) / sizeof(Chunk)),
      lanes_(std::size_t{geometry.block[0]} * geometry.block[1] * geometry.block[2]) {
  block_size = {geometry.block[0], geometry.block[1], geometry.block[2]};
  grid_size = {geometry.grid[0], geometry.grid[1], geometry.grid[2]};
  dynamic_shared = shared_.data();
  barrier = [](Block* block, int site) {
    static_cast<BlockRunner*>(block)->wait(State::at_barrier, site, 0);
  };
  shuffle = [](Block* block, unsigned word, int lane) {
    return static_cast<BlockRunner*>(block)->wait(State::at_shuffle, lane, word).received;
  };
  for (std::size_t i = 0; i < lanes_.size(); ++i) lanes_[i].index = unflatten(i, block_size);
  idle_.reserve(lanes_.size());  // A fiber must not throw.
}

void BlockRunner::run(std::uint64_t block_number) {
  block_index = unflatten(block_number, grid_size);
  for (started_ = 0; started_ < lanes_.size();) {
    if (idle_.empty()) idle_.push_back(&fibers_.emplace_back([this] { run_fresh_lanes(); }));
    running_fiber_ = idle_.back();
    idle_.pop_back();
    running_fiber_->resume();
  }
  while (waiting_ > 0) {
    // Each wave runs as far ahead as it can, which shows up a missing barrier.
    for (std::size_t first = 0; first < lanes_.size(); first += wave_size_) {
      const auto wave =
          std::span(lanes_).subspan(first, std::min(wave_size_, lanes_.size() - first));
      while (complete_shuffle(wave)) resume(wave);
    }
    if (waiting_ > 0) complete_barrier();
  }
}

void BlockRunner::run_fresh_lanes() {
  for (Fiber* const self = running_fiber_;; self->yield()) {
    while (started_ < lanes_.size()) {
      running_lane_ = &lanes_[started_++];
      running_lane_->fiber = self;
      thread_index = running_lane_->index;
      entry_(this, reinterpret_cast<const unsigned char*>(arguments_));
    }
    idle_.push_back(self);
  }
}

BlockRunner::Lane& BlockRunner::wait(State state, int site_or_source, unsigned offered) {
  Lane& lane = *running_lane_;
  lane.state = state;
  lane.site_or_source = site_or_source;
  lane.offered = offered;
  ++waiting_;
  lane.fiber->yield();
  return lane;
}

void BlockRunner::resume(std::span<Lane> lanes) {
  for (Lane& lane : lanes) {
    if (lane.state == State::finished) continue;
    lane.state = State::finished;  // Unless it waits again.
    --waiting_;
    running_lane_ = &lane;
    thread_index = lane.index;
    lane.fiber->resume();
  }
}

bool BlockRunner::complete_shuffle(std::span<Lane> wave) {
  if (std::ranges::count(wave, State::at_shuffle, &Lane::state) == 0) return false;
  for (Lane& lane : wave) {
    if (lane.state == State::at_barrier)
      diverged("part of a wave is at a shuffle, and part at a barrier");
    const std::size_t source = static_cast<std::size_t>(lane.site_or_source) % wave_size_;
    const bool takes_part = source < wave.size() && wave[source].state == State::at_shuffle;
    lane.received = takes_part ? wave[source].offered : lane.offered;
  }
  return true;
}

void BlockRunner::complete_barrier() {
  for (const Lane& lane : lanes_) {
    if (lane.state != State::at_barrier)
      diverged("some threads returned while others wait at a barrier");
    if (lane.site_or_source != lanes_[0].site_or_source)
      diverged("threads wait at different barriers");
  }
  resume(lanes_);
}

void BlockRunner::diverged(const char* how) const {
  fail(ErrorKind::device, "divergent barrier in block ({}, {}, {}): {}", block_index.x,
       block_index.y, block_index.z, how);
}

}  // namespace kiln::host
