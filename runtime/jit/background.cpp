#include "runtime/jit/background.h"

#include "runtime/core/exit.h"

namespace kiln {

Background::Background() { watch_exit(); }

void Background::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  if (!thread_.joinable())
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  posted_.notify_one();
}

void Background::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stop, [&] { return !tasks_.empty(); }) && !stop.stop_requested()) {
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    if (const DelaysExit delay; !delay.too_late()) task();
    lock.lock();
  }
}

}  // namespace kiln
