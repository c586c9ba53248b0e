#include "runtime/backends/host/block_runner.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "runtime/core/error.h"

namespace kiln::host {
namespace {

using host_abi::Lanes;

host_abi::Index3 unflatten(std::uint64_t number, const host_abi::Index3& size) {
  return {static_cast<unsigned>(number % size.x), static_cast<unsigned>(number / size.x % size.y),
          static_cast<unsigned>(number / size.x / size.y)};
}

}  // namespace

BlockRunner::BlockRunner(const GridLaunch& launch) : Block{}, launch_(launch) {
  const Geometry& geometry = launch.geometry;
  shared_.resize((geometry.shared_bytes + sizeof(Chunk) - 1) / sizeof(Chunk));
  lanes_.resize(std::size_t{geometry.block[0]} * geometry.block[1] * geometry.block[2]);
  block_size = {geometry.block[0], geometry.block[1], geometry.block[2]};
  grid_size = {geometry.grid[0], geometry.grid[1], geometry.grid[2]};
  dynamic_shared = shared_.data();
  is_cooperative = launch.grid_barrier != nullptr;
  barrier = [](Block* block, int site, bool vote) {
    auto& self = *static_cast<BlockRunner*>(block);
    self.wait({State::at_barrier, site}, vote ? 1 : 0);
    return self.ayes_;
  };
  grid_barrier = [](Block* block) {
    if (!block->is_cooperative) block->trap(block, "grid.sync() needs a cooperative launch");
    static_cast<BlockRunner*>(block)->wait({State::at_grid_barrier}, 0);
  };
  exchange = [](Block* block, Lanes lanes, int site, unsigned long long word) {
    auto& self = *static_cast<BlockRunner*>(block);
    self.wait({State::at_exchange, site, lanes}, word);
    return &std::as_const(self.exchange_);
  };
  trap = [](Block* block, const char* why) {
    auto& self = *static_cast<BlockRunner*>(block);
    self.trapped_ = why;
    self.running_lane_->fiber->yield();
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
    enter(*running_fiber_);
  }
  while (waiting_ > 0) {
    // Each wave runs as far ahead as it can, which shows up a missing barrier.
    for (std::size_t first = 0; first < lanes_.size(); first += launch_.wave_size) {
      const auto wave =
          std::span(lanes_).subspan(first, std::min(launch_.wave_size, lanes_.size() - first));
      while (const Lanes present = next_exchange(wave)) complete_exchange(wave, present);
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
      launch_.entry(static_cast<Block*>(this),
                    reinterpret_cast<const unsigned char*>(launch_.arguments));
    }
    idle_.push_back(self);
  }
}

void BlockRunner::wait(const Meeting& meeting, std::uint64_t word) {
  running_lane_->meeting = meeting;
  running_lane_->word = word;
  ++waiting_;
  running_lane_->fiber->yield();
}

void BlockRunner::enter(Fiber& fiber) {
  fiber.resume();
  if (trapped_ == nullptr) return;
  const host_abi::Index3& thread = running_lane_->index;
  fail(ErrorKind::device, "thread ({}, {}, {}) of block ({}, {}, {}) stopped the kernel: {}",
       thread.x, thread.y, thread.z, block_index.x, block_index.y, block_index.z, trapped_);
}

void BlockRunner::resume(Lane& lane) {
  lane.meeting = {};  // Unless it waits again.
  --waiting_;
  running_lane_ = &lane;
  std::memcpy(thread_variable, &lane.index, sizeof lane.index);
  enter(*lane.fiber);
}

Lanes BlockRunner::next_exchange(std::span<const Lane> wave) const {
  // Nearly always, the whole wave has come to one place.
  const Meeting& first = wave.front().meeting;
  if (std::ranges::all_of(wave, [&](const Lane& lane) { return lane.meeting == first; }))
    return first.state == State::at_exchange ? ~Lanes{0} >> (64 - wave.size()) : 0;

  Lanes running = 0;
  Lanes rest = 0;
  for (std::size_t i = 0; i < wave.size(); ++i) {
    running |= Lanes{wave[i].meeting.state != State::finished} << i;
    rest |= Lanes{wave[i].meeting.state == State::at_exchange} << i;
  }

  // If each exchange misses a lane, the wave has diverged, and a GPU would run one branch with the
  // lanes that took it. The earliest line is likeliest to be one that the others have skipped.
  Lanes earliest = 0;
  unsigned earliest_line = 0;
  while (rest != 0) {
    const Meeting& meeting = wave[std::countr_zero(rest)].meeting;
    Lanes present = 0;
    for (std::size_t i = 0; i < wave.size(); ++i) present |= Lanes{wave[i].meeting == meeting} << i;
    if ((meeting.lanes & running & ~present) == 0) return present;
    const unsigned line = meeting.site == 0 ? ~0U : meeting.site;
    if (earliest == 0 || line < earliest_line) {
      earliest = present;
      earliest_line = line;
    }
    rest &= ~present;
  }
  if (is_strict && earliest_line == ~0U)
    diverged("part of a wave is at a shuffle, and part at a barrier or another shuffle");
  return earliest;
}

void BlockRunner::complete_exchange(std::span<Lane> wave, Lanes present) {
  exchange_.present = present;
  for (std::size_t i = 0; i < wave.size(); ++i) exchange_.words[i] = wave[i].word;
  for (; present != 0; present &= present - 1) resume(wave[std::countr_zero(present)]);
}

void BlockRunner::complete_barrier() {
  // A grid's barrier waits for the threads that are still at a block's.
  State state = State::at_grid_barrier;
  ayes_ = 0;
  for (const Lane& lane : lanes_) {
    if (is_strict && lane.meeting.state == State::finished)
      diverged("some threads returned while others wait at a barrier");
    if (is_strict && lane.meeting != lanes_[0].meeting)
      diverged("threads wait at different barriers");
    if (lane.meeting.state != State::at_barrier) continue;
    state = State::at_barrier;
    ayes_ += static_cast<int>(lane.word);
  }
  if (state == State::at_grid_barrier) launch_.grid_barrier->arrive_and_wait();
  for (Lane& lane : lanes_) {
    if (lane.meeting.state == state) resume(lane);
  }
}

void BlockRunner::diverged(std::string_view how) const {
  fail(ErrorKind::device, "divergent barrier in block ({}, {}, {}): {}", block_index.x,
       block_index.y, block_index.z, how);
}

}  // namespace kiln::host
