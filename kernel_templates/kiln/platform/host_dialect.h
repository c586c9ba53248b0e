// The part of the CUDA dialect that NVRTC and hipRTC have built in, for a plain C++ compiler.
#pragma once

#include <kiln/platform/host_abi.h>

// Whether a barrier or a shuffle that some threads miss is an error.
#define KILN_IS_STRICT true

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): CUDA's names.
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((__aligned__(bytes)))
// All lanes of a block run on one thread, and a thread runs one block at a time. Kernels read
// shared arrays through pointers to wider types.
#define __shared__ thread_local __attribute__((__aligned__(128)))

using size_t = decltype(sizeof 0);
constexpr int warpSize = KILN_HOST_WAVE_SIZE;

namespace kiln::host {

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};

static thread_local host_abi::Block* block;

}  // namespace kiln::host

#if !defined(KILN_NO_BUILTINS)
using dim3 = kiln::host::dim3;
using uint3 = kiln::host::uint3;
#endif

// Variables, so that a kernel may give its own the same names.
static thread_local kiln::host::uint3 threadIdx, blockIdx;
static thread_local kiln::host::dim3 blockDim, gridDim;

inline void __syncthreads(int site = __builtin_LINE()) {
  kiln::host::block->barrier(kiln::host::block, site, false);
}

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

template <class A, class B>
auto min(A a, B b) {
  return b < a ? b : a;
}

template <class A, class B>
auto max(A a, B b) {
  return a < b ? b : a;
}

namespace kiln::host {

template <class T, class Update>
T update_atomically(T* address, Update update) {
  T seen;
  __atomic_load(address, &seen, __ATOMIC_RELAXED);
  for (;;) {
    T next = update(seen);
    if (__atomic_compare_exchange(address, &seen, &next, true, __ATOMIC_SEQ_CST,
                                  __ATOMIC_RELAXED)) {
      return seen;
    }
  }
}

}  // namespace kiln::host

#define KILN_ATOMIC(name, result)                                                                  \
  template <class T, class U>                                                                      \
  T name(T* address, U operand) {                                                                  \
    const T value = static_cast<T>(operand);                                                       \
    return kiln::host::update_atomically(address, [=]([[maybe_unused]] T old) { return result; }); \
  }
KILN_ATOMIC(atomicAdd, old + value)
KILN_ATOMIC(atomicSub, old - value)
KILN_ATOMIC(atomicMin, min(old, value))
KILN_ATOMIC(atomicMax, max(old, value))
KILN_ATOMIC(atomicAnd, (old & value))
KILN_ATOMIC(atomicOr, old | value)
KILN_ATOMIC(atomicXor, old ^ value)
KILN_ATOMIC(atomicExch, value)
#undef KILN_ATOMIC

template <class T, class U, class V>
T atomicCAS(T* address, U expected, V value) {
  return kiln::host::update_atomically(address, [=](T old) {
    return old == static_cast<T>(expected) ? static_cast<T>(value) : old;
  });
}

#define KILN_VECTORS(name, T)                                \
  struct alignas(2 * sizeof(T)) name##2 {                    \
    T x, y;                                                  \
  };                                                         \
  struct alignas(16) name##4 {                               \
    T x, y, z, w;                                            \
  };                                                         \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
KILN_VECTORS(float, float)
KILN_VECTORS(double, double)
KILN_VECTORS(int, int)
KILN_VECTORS(uint, unsigned)
#undef KILN_VECTORS
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

// Declared here because <math.h> would take longer to compile than the kernel.
#define KILN_LIBM_1(name)                   \
  extern "C" float name##f(float) noexcept; \
  extern "C" double name(double) noexcept;
#define KILN_LIBM_2(name)                          \
  extern "C" float name##f(float, float) noexcept; \
  extern "C" double name(double, double) noexcept;
// clang-format off
KILN_LIBM_1(acos) KILN_LIBM_1(asin) KILN_LIBM_1(atan) KILN_LIBM_1(cbrt) KILN_LIBM_1(ceil)
KILN_LIBM_1(cos) KILN_LIBM_1(cosh) KILN_LIBM_1(erf) KILN_LIBM_1(erfc) KILN_LIBM_1(exp)
KILN_LIBM_1(exp2) KILN_LIBM_1(expm1) KILN_LIBM_1(fabs) KILN_LIBM_1(floor) KILN_LIBM_1(log)
KILN_LIBM_1(log10) KILN_LIBM_1(log1p) KILN_LIBM_1(log2) KILN_LIBM_1(rint) KILN_LIBM_1(round)
KILN_LIBM_1(sin) KILN_LIBM_1(sinh) KILN_LIBM_1(sqrt) KILN_LIBM_1(tan) KILN_LIBM_1(tanh)
KILN_LIBM_1(trunc) KILN_LIBM_2(atan2) KILN_LIBM_2(copysign) KILN_LIBM_2(fmax) KILN_LIBM_2(fmin)
KILN_LIBM_2(fmod) KILN_LIBM_2(hypot) KILN_LIBM_2(pow)
KILN_LIBM_1(acosh) KILN_LIBM_1(asinh) KILN_LIBM_1(atanh)
#undef KILN_LIBM_1
#undef KILN_LIBM_2
extern "C" float fmaf(float, float, float) noexcept;
// clang-format on
extern "C" double fma(double, double, double) noexcept;
extern "C" int printf(const char*, ...);

inline float rsqrtf(float x) { return 1.0F / sqrtf(x); }
inline double rsqrt(double x) { return 1.0 / sqrt(x); }
