// Shuffles, loads, stores and atomicAdd, where the built-in ones take no halves. See common.h.

#define KILN_ON_BITS(T_, call_) return kiln::dialect::same_bits_<T_>(call_);

#if defined(KILN_NVRTC)

#define KILN_SHUFFLE(T_, Word_, name_, Argument_)                                      \
  KILN_BUILTIN T_ name_(unsigned mask_, T_ x_, Argument_ argument_, int width_ = 32) { \
    const unsigned bits_ = kiln::dialect::bits_of_(x_);                                \
    KILN_ON_BITS(T_, static_cast<Word_>(name_(mask_, bits_, argument_, width_)))       \
  }
#define KILN_LOAD(T_, Word_, name_)                                \
  KILN_BUILTIN T_ name_(const T_* from_) {                         \
    KILN_ON_BITS(T_, name_(reinterpret_cast<const Word_*>(from_))) \
  }
#define KILN_STORE(T_, Word_, name_)                                   \
  KILN_BUILTIN void name_(T_* to_, T_ x_) {                            \
    name_(reinterpret_cast<Word_*>(to_), kiln::dialect::bits_of_(x_)); \
  }
// clang-format off
#define KILN_MOVES(...)                                                                      \
  KILN_SHUFFLE(__VA_ARGS__, __shfl_sync, int)                                                \
  KILN_SHUFFLE(__VA_ARGS__, __shfl_xor_sync, int)                                            \
  KILN_SHUFFLE(__VA_ARGS__, __shfl_up_sync, unsigned)                                        \
  KILN_SHUFFLE(__VA_ARGS__, __shfl_down_sync, unsigned)                                      \
  KILN_LOAD(__VA_ARGS__, __ldg) KILN_LOAD(__VA_ARGS__, __ldca) KILN_LOAD(__VA_ARGS__, __ldcg) \
  KILN_LOAD(__VA_ARGS__, __ldcs) KILN_LOAD(__VA_ARGS__, __ldcv) KILN_LOAD(__VA_ARGS__, __ldlu) \
  KILN_STORE(__VA_ARGS__, __stcg) KILN_STORE(__VA_ARGS__, __stcs)                            \
  KILN_STORE(__VA_ARGS__, __stwb) KILN_STORE(__VA_ARGS__, __stwt)
// clang-format on

#elif defined(__HIPCC_RTC__)

#define KILN_SHUFFLE(T_, Word_, name_, Argument_)                                             \
  KILN_BUILTIN T_ name_(T_ x_, Argument_ argument_, int width_ = kiln::dialect::wave_size_) { \
    const unsigned bits_ = kiln::dialect::bits_of_(x_);                                       \
    KILN_ON_BITS(T_, static_cast<Word_>(name_(bits_, argument_, width_)))                     \
  }
// clang-format off
#define KILN_MOVES(...)                                                                  \
  KILN_SHUFFLE(__VA_ARGS__, __shfl, int) KILN_SHUFFLE(__VA_ARGS__, __shfl_up, unsigned)  \
  KILN_SHUFFLE(__VA_ARGS__, __shfl_xor, int) KILN_SHUFFLE(__VA_ARGS__, __shfl_down, unsigned)
// clang-format on

#else
#define KILN_MOVES(...)
#endif

KILN_MOVES(KILN_HALF, unsigned short)
KILN_MOVES(KILN_PAIR, unsigned)

#if defined(KILN_NVRTC) && __CUDA_ARCH__ >= KILN_FIRST_ATOMIC_ARCH
#define KILN_ATOMIC(T_, Word_, two_, kind_)                               \
  KILN_BUILTIN T_ atomicAdd(T_* address_, T_ addend_) {                   \
    Word_ old_;                                                           \
    asm volatile("atom.add.noftz." KILN_PTX_TYPE two_ " %0, [%1], %2;"    \
                 : "=" kind_(old_)                                        \
                 : "l"(address_), kind_(kiln::dialect::bits_of_(addend_)) \
                 : "memory");                                             \
    KILN_ON_BITS(T_, old_)                                                \
  }
#else
#define KILN_ATOMIC(T_, Word_, two_, kind_)                                                     \
  KILN_BUILTIN T_ atomicAdd(T_* address_, T_ addend_) {                                         \
    KILN_ON_BITS(T_, kiln::dialect::add_by_swapping_<KILN_HALF::Format_>(                       \
                         reinterpret_cast<Word_*>(address_), kiln::dialect::bits_of_(addend_))) \
  }
#endif
KILN_ATOMIC(KILN_HALF, unsigned short, "", "h")
KILN_ATOMIC(KILN_PAIR, unsigned, "x2", "r")

#if defined(__HIPCC_RTC__)
KILN_BUILTIN KILN_HALF unsafeAtomicAdd(KILN_HALF* address_, KILN_HALF x_) {
  return atomicAdd(address_, x_);
}
KILN_BUILTIN KILN_PAIR unsafeAtomicAdd(KILN_PAIR* address_, KILN_PAIR x_) {
  return atomicAdd(address_, x_);
}
#endif

#undef KILN_ON_BITS
#undef KILN_SHUFFLE
#undef KILN_LOAD
#undef KILN_STORE
#undef KILN_MOVES
#undef KILN_ATOMIC
