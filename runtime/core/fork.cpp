#include "runtime/core/fork.h"

#include <pthread.h>

#include <atomic>

#include "runtime/core/error.h"

namespace kiln {
namespace {

std::atomic<unsigned> forks = 0;
std::atomic<int> compiling = 0;
std::atomic<bool> compiler_torn = false;

void watch_forks() {
  [[maybe_unused]] static const int once = ::pthread_atfork(nullptr, nullptr, [] {
    ++forks;
    if (compiling > 0) compiler_torn = true;
  });
}

}  // namespace

Birth::Birth() : forks_(forks) { watch_forks(); }

bool Birth::inherited() const { return forks != forks_; }

InsideCompiler::InsideCompiler() {
  watch_forks();
  if (compiler_torn) {
    fail(ErrorKind::unavailable,
         "this process was forked while its parent was compiling, and cannot use the "
         "compiler; start it with exec or spawn, or warm the cache first");
  }
  if (delay_.too_late()) fail(ErrorKind::unavailable, "the process is exiting");
  ++compiling;
}

InsideCompiler::~InsideCompiler() { --compiling; }

bool is_forked_child() { return forks > 0; }

}  // namespace kiln
