#pragma once

#include <csetjmp>
#include <cstddef>
#include <functional>

namespace kiln::host {

/// A function with a stack of its own, which can stop part-way and go on later, on one thread.
class Fiber {
 public:
  /// `body` first runs at the first resume(). It must never return or throw.
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  /// Abandons the body where it stands, without unwinding.
  ~Fiber();

  /// Runs the body until it calls yield().
  void resume();
  void yield();

 private:
  /// One side of a switch, with what the sanitizers need to follow it.
  struct Side {
    std::jmp_buf registers{};
    const void* stack = nullptr;
    std::size_t stack_bytes = 0;
    void* fake_stack = nullptr;
    void* thread_state = nullptr;
  };

  static void start(unsigned high, unsigned low);
  static void depart(Side& from, const Side& to);
  static void arrive(const Side& here, Side& from);

  std::function<void()> body_;
  void* mapping_;
  Side inside_;
  Side outside_;
  bool started_ = false;
};

}  // namespace kiln::host
