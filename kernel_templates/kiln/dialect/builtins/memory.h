// Loads and stores with cache hints, atomics of every scope, and fences.
#pragma once

#include <kiln/dialect/builtins/core.h>

namespace kiln::dialect {

template <class T>
struct Exactly {
  using Type = T;
};

/// For the hints that let a load see another block's writes. The others change nothing.
template <class T>
KILN_DEVICE T load_afresh(const T* address) {
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
#if defined(__HIPCC_RTC__)
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
#endif
  return *address;
}

}  // namespace kiln::dialect

#define KILN_LOAD(name, access)          \
  template <class T>                     \
  KILN_DEVICE T name(const T* address) { \
    return access(address);              \
  }
#define KILN_STORE(name)                                                              \
  template <class T>                                                                  \
  KILN_DEVICE void name(T* address, typename kiln::dialect::Exactly<T>::Type value) { \
    *address = value;                                                                 \
  }
// clang-format off
KILN_LOAD(__ldg, *) KILN_LOAD(__ldca, *) KILN_LOAD(__ldcs, *) KILN_LOAD(__ldlu, *)
KILN_LOAD(__ldcg, kiln::dialect::load_afresh) KILN_LOAD(__ldcv, kiln::dialect::load_afresh)
KILN_STORE(__stwb) KILN_STORE(__stcg) KILN_STORE(__stcs) KILN_STORE(__stwt)
#undef KILN_LOAD
#undef KILN_STORE

#if defined(KILN_HOST_WAVE_SIZE)
    // clang-format on

    KILN_BUILTIN unsigned atomicInc(unsigned* address, unsigned most) {
  return kiln::host::update_atomically(address,
                                       [=](unsigned old) { return old >= most ? 0 : old + 1; });
}
KILN_BUILTIN unsigned atomicDec(unsigned* address, unsigned most) {
  return kiln::host::update_atomically(
      address, [=](unsigned old) { return old == 0 || old > most ? most : old - 1; });
}

KILN_BUILTIN void __threadfence_block() { __threadfence(); }
KILN_BUILTIN void __threadfence_system() { __threadfence(); }

#endif

// A wider scope serves for a narrower one.
#define KILN_SCOPED(name, scope)                                \
  template <class T, class... Operands>                         \
  KILN_DEVICE T name##scope(T* address, Operands... operands) { \
    return name(address, static_cast<T>(operands)...);          \
  }
// clang-format off
#define KILN_ATOMICS(scope)                                                                \
  KILN_SCOPED(atomicAdd, scope) KILN_SCOPED(atomicSub, scope) KILN_SCOPED(atomicMin, scope) \
  KILN_SCOPED(atomicMax, scope) KILN_SCOPED(atomicAnd, scope) KILN_SCOPED(atomicOr, scope)  \
  KILN_SCOPED(atomicXor, scope) KILN_SCOPED(atomicInc, scope) KILN_SCOPED(atomicDec, scope) \
  KILN_SCOPED(atomicCAS, scope) KILN_SCOPED(atomicExch, scope)
KILN_ATOMICS(_block)
#if defined(KILN_HOST_WAVE_SIZE)
KILN_ATOMICS(_system)
#endif
#undef KILN_ATOMICS
#undef KILN_SCOPED
// clang-format on

#if defined(__HIPCC_RTC__)

KILN_BUILTIN unsigned atomicInc_system(unsigned* address, unsigned most) {
  return __builtin_amdgcn_atomic_inc32(address, most, __ATOMIC_RELAXED, "");
}
KILN_BUILTIN unsigned atomicDec_system(unsigned* address, unsigned most) {
  return __builtin_amdgcn_atomic_dec32(address, most, __ATOMIC_RELAXED, "");
}
KILN_BUILTIN ushort atomicCAS(ushort* address, ushort expected, ushort value) {
  __hip_atomic_compare_exchange_strong(address, &expected, value, __ATOMIC_RELAXED,
                                       __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  return expected;
}

#endif
