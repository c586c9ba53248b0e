// The vector types that <kiln/platform.h> does not give the host, with CUDA's alignments.
#pragma once

#include <kiln/dialect/builtins/core.h>

#define KILN_VECTOR(name, T, alignment, parameters, ...) \
  struct alignas(alignment) name {                       \
    T __VA_ARGS__;                                       \
  };                                                     \
  KILN_BUILTIN constexpr name make_##name parameters { return {__VA_ARGS__}; }
#define KILN_ODD_VECTORS(name, T)              \
  KILN_VECTOR(name##1, T, sizeof(T), (T x), x) \
  KILN_VECTOR(name##3, T, sizeof(T), (T x, T y, T z), x, y, z)
#define KILN_VECTORS(name, T)                              \
  KILN_ODD_VECTORS(name, T)                                \
  KILN_VECTOR(name##2, T, 2 * sizeof(T), (T x, T y), x, y) \
  KILN_VECTOR(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16, (T x, T y, T z, T w), x, y, z, w)

#if defined(KILN_HOST_WAVE_SIZE)

KILN_VECTORS(char, signed char)
KILN_VECTORS(uchar, unsigned char)
KILN_VECTORS(short, short)
KILN_VECTORS(ushort, unsigned short)
KILN_VECTORS(long, long)
KILN_VECTORS(ulong, unsigned long)
KILN_VECTORS(longlong, long long)
KILN_VECTORS(ulonglong, unsigned long long)
KILN_ODD_VECTORS(int, int)
KILN_ODD_VECTORS(float, float)
KILN_ODD_VECTORS(double, double)
KILN_VECTOR(uint1, unsigned, 4, (unsigned x), x)
KILN_BUILTIN uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }

#elif defined(KILN_PLAIN_VECTORS)

// hipRTC's vectors have operators, which clash with those that CUDA's users write for themselves,
// and they refuse `float4 v = {0}`. So a source that is plainly CUDA's gets plain structs.
KILN_VECTORS(kiln_float, float)
KILN_VECTORS(kiln_double, double)
KILN_VECTORS(kiln_int, int)
#define float2 kiln_float2
#define float3 kiln_float3
#define float4 kiln_float4
#define double2 kiln_double2
#define double3 kiln_double3
#define double4 kiln_double4
#define int2 kiln_int2
#define int3 kiln_int3
#define int4 kiln_int4
#define make_float2 make_kiln_float2
#define make_float3 make_kiln_float3
#define make_float4 make_kiln_float4
#define make_double2 make_kiln_double2
#define make_double3 make_kiln_double3
#define make_double4 make_kiln_double4
#define make_int2 make_kiln_int2
#define make_int3 make_kiln_int3
#define make_int4 make_kiln_int4

#endif

#undef KILN_VECTOR
#undef KILN_ODD_VECTORS
#undef KILN_VECTORS
