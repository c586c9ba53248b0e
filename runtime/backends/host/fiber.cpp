// setcontext enters a fiber once. Later switches use _longjmp, which makes no system call and is
// some twenty times faster; its fortified form would refuse to change stacks.
#undef _FORTIFY_SOURCE

#include "runtime/backends/host/fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <cstdlib>

#include "runtime/core/error.h"

// Null unless the program runs under that sanitizer.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned);
[[gnu::weak]] void __tsan_destroy_fiber(void*);
[[gnu::weak]] void __tsan_switch_to_fiber(void*, unsigned);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace kiln::host {
namespace {

// Only the pages that a lane touches cost memory. The guard covers the largest page size in use.
constexpr std::size_t guard_bytes = std::size_t{64} << 10;
constexpr std::size_t stack_bytes = std::size_t{512} << 10;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      mapping_(::mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  if (mapping_ == MAP_FAILED) fail(ErrorKind::device, "the host has no memory for a lane's stack");
  ::mprotect(mapping_, guard_bytes, PROT_NONE);
  inside_.stack = static_cast<char*>(mapping_) + guard_bytes;
  inside_.stack_bytes = stack_bytes;
  if (__tsan_create_fiber != nullptr) {
    inside_.thread_state = __tsan_create_fiber(0);
    outside_.thread_state = __tsan_get_current_fiber();
  }
}

Fiber::~Fiber() {
  if (__tsan_destroy_fiber != nullptr) __tsan_destroy_fiber(inside_.thread_state);
  if (__asan_unpoison_memory_region != nullptr)
    __asan_unpoison_memory_region(inside_.stack, stack_bytes);
  ::munmap(mapping_, guard_bytes + stack_bytes);
}

// Inlined, since ThreadSanitizer would book a return from here to the side that we are going to.
[[gnu::always_inline]] inline void Fiber::depart(Side& from, const Side& to) {
  if (__sanitizer_start_switch_fiber != nullptr)
    __sanitizer_start_switch_fiber(&from.fake_stack, to.stack, to.stack_bytes);
  if (__tsan_switch_to_fiber != nullptr) __tsan_switch_to_fiber(to.thread_state, 0);
}

void Fiber::arrive(const Side& here, Side& from) {
  if (__sanitizer_finish_switch_fiber != nullptr)
    __sanitizer_finish_switch_fiber(here.fake_stack, &from.stack, &from.stack_bytes);
}

void Fiber::start(unsigned high, unsigned low) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): makecontext passes only integers.
  Fiber& fiber = *reinterpret_cast<Fiber*>(std::uintptr_t{high} << 32 | low);
  arrive(fiber.inside_, fiber.outside_);
  fiber.body_();
  std::abort();
}

void Fiber::resume() {
  if (_setjmp(outside_.registers) != 0) return arrive(outside_, inside_);
  if (started_) {
    depart(outside_, inside_);
    _longjmp(inside_.registers, 1);
  }
  started_ = true;
  ucontext_t context;
  ::getcontext(&context);
  context.uc_stack = {const_cast<void*>(inside_.stack), 0, stack_bytes};
  context.uc_link = nullptr;
  const auto self = reinterpret_cast<std::uintptr_t>(this);
  ::makecontext(&context, reinterpret_cast<void (*)()>(start), 2, static_cast<unsigned>(self >> 32),
                static_cast<unsigned>(self));
  depart(outside_, inside_);
  ::setcontext(&context);
}

void Fiber::yield() {
  if (_setjmp(inside_.registers) != 0) return arrive(inside_, outside_);
  depart(inside_, outside_);
  _longjmp(outside_.registers, 1);
}

}  // namespace kiln::host
