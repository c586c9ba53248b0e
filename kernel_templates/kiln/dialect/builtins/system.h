// Traps, clocks, and the little of the C library that needs no include.
#pragma once

#include <kiln/dialect/builtins/assert.h>
#include <kiln/dialect/builtins/core.h>

#if defined(KILN_HOST_WAVE_SIZE)

using clock_t = long;

template <class = void>
[[noreturn]] void kiln_trap(const char* why) {
  kiln::host::block->trap(kiln::host::block, why);
  __builtin_unreachable();
}

KILN_BUILTIN void __trap() { kiln_trap("it called __trap()"); }
KILN_BUILTIN void abort() { kiln_trap("it called abort()"); }
KILN_BUILTIN void __nanosleep(unsigned /*nanoseconds*/) {}

namespace kiln::host {
int read_clock(int clock, long* seconds_and_nanoseconds) asm("clock_gettime");
}

/// The host's cycles are nanoseconds.
KILN_BUILTIN long long clock64() {
  constexpr int monotonic = 1;
  long time[2];
  kiln::host::read_clock(monotonic, time);
  return time[0] * 1'000'000'000LL + time[1];
}
KILN_BUILTIN clock_t clock() { return clock64(); }

KILN_BUILTIN void* malloc(size_t bytes) { return __builtin_malloc(bytes); }
KILN_BUILTIN void free(void* memory) { __builtin_free(memory); }
KILN_BUILTIN void* memset(void* to, int byte, size_t n) { return __builtin_memset(to, byte, n); }
KILN_BUILTIN void* memcpy(void* to, const void* from, size_t n) {
  return __builtin_memcpy(to, from, n);
}

#else

KILN_BUILTIN void __trap() { __builtin_trap(); }

/// CUDA promises no least time, so the shortest sleep will do.
KILN_BUILTIN void __nanosleep(unsigned /*nanoseconds*/) { __builtin_amdgcn_s_sleep(1); }

#endif
