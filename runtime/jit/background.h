#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace kiln {

/// Work that nobody waits for, done in order on one thread, which starts with the first task. At
/// the end of its life, or of the process, the running task is finished and the rest are dropped.
class Background {
 public:
  Background();

  /// `task` must not throw.
  void post(std::function<void()> task);

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<std::function<void()>> tasks_;
  std::jthread thread_;
};

}  // namespace kiln
