// Working through numbered tasks on several threads, and telling the program how far that has come.
#pragma once

#include <kiln/options.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <string_view>

#include "runtime/core/scope_exit.h"

namespace kiln {

/// At least 1. Asking the system reads a file, so that is done once.
unsigned core_count();

struct Parallelism {
  /// The most threads. 0 means one for each core.
  unsigned jobs = 0;
  decltype(Options::progress) progress{};

  static Parallelism of(const Options& resolved) { return {*resolved.jobs, resolved.progress}; }
};

/// The numbers below a count, which it hands out in order. Thread-safe.
class Backlog {
 public:
  explicit Backlog(std::size_t count) : count_(count) {}

  /// Calls `task(number)` until none is left. If that throws, no thread gets another.
  template <class Task>
  void drain(const Task& task) {
    const ScopeExit stop_the_others([this] { drop(); });
    for (std::size_t number = next_++; number < count_; number = next_++) {
      task(number);
      ++done_;
    }
  }
  void drop() { next_ = count_; }

  std::size_t done() const { return done_; }

 private:
  std::size_t count_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> done_ = 0;
};

/// Has each thread call `work`, which drains a backlog of `count` tasks. It throws only when all
/// have ended. `what` names the tasks in reports of progress.
void work_through(std::string_view what, std::size_t count, const Parallelism& parallelism,
                  const std::function<void(Backlog&)>& work);

}  // namespace kiln
