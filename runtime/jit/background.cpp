#include "runtime/jit/background.h"

#include <unistd.h>

#include <atomic>

#include "runtime/core/fork.h"

namespace kiln {
namespace {

std::atomic<int> running = 0;
std::atomic<bool> exiting = false;

/// exit() destroys a compiler's static objects even while another thread is inside it, but only
/// after the calling thread's thread-local ones. So this is the last safe moment to wait.
struct ExitGuard {
  ~ExitGuard() {
    exiting = true;
    while (running > 0 && !birth.inherited())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  Birth birth;
};

}  // namespace

Background::Background() {
  if (::gettid() == ::getpid()) thread_local const ExitGuard guard;
}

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
    ++running;
    if (!exiting) task();
    --running;
    lock.lock();
  }
}

}  // namespace kiln
