// KILN_DEVICE (for a function), KILN_INLINE (for a lambda), KILN_UNROLL and KILN_KEEP_ROLLED (for a
// loop). It has no guard: it is read again after a user's source, which may have changed them.

#undef KILN_DEVICE
#undef KILN_INLINE
#undef KILN_UNROLL
#undef KILN_KEEP_ROLLED

#if defined(KILN_HOST_WAVE_SIZE)
#define KILN_DEVICE inline
#define KILN_INLINE
#define KILN_UNROLL
#define KILN_KEEP_ROLLED
#else
#if defined(__HIPCC_RTC__)
#define KILN_DEVICE __device__ inline __attribute__((always_inline))
#else
#define KILN_DEVICE __device__ __forceinline__
#endif
#define KILN_INLINE __attribute__((always_inline))
#define KILN_UNROLL _Pragma("unroll")
#define KILN_KEEP_ROLLED _Pragma("unroll 1")
#endif
