#include "runtime/core/exit.h"

#include <unistd.h>

#include <atomic>
#include <thread>

#include "runtime/core/fork.h"

namespace kiln {
namespace {

std::atomic<int> delays = 0;
std::atomic<bool> exiting = false;
thread_local int own_delays = 0;

/// exit() destroys the calling thread's thread-local objects before any static one, so this is the
/// last safe moment to wait.
struct ExitWatch {
  ~ExitWatch() {
    exiting = true;
    while (delays > own_delays && !birth.inherited())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    ++own_delays;  // This thread may go on using Kiln, from its static destructors.
  }
  Birth birth;
};

// For a program that uses Kiln only from its other threads.
[[maybe_unused]] const bool watched_from_the_start = (watch_exit(), true);

}  // namespace

void watch_exit() {
  if (::gettid() == ::getpid()) thread_local const ExitWatch watch;
}

DelaysExit::DelaysExit() {
  ++delays;
  too_late_ = own_delays++ == 0 && exiting;
}

DelaysExit::~DelaysExit() {
  --own_delays;
  --delays;
}

}  // namespace kiln
