// The vector types that <kiln/dialect/builtins/core.h> does not give the host, with CUDA's
// alignments.
#pragma once

#include <kiln/platform.h>

#if defined(KILN_HOST_WAVE_SIZE)

namespace kiln::dialect {

template <class T>
struct Vector1 {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) Vector2 {
  T x, y;
};
template <class T>
struct Vector3 {
  T x, y, z;
};
template <class T>
struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) Vector4 {
  T x, y, z, w;
};

}  // namespace kiln::dialect

// The result's type is a parameter, so that it is instantiated only for a kernel that uses it.
#define KILN_VECTOR(name, T, n, parameters, ...) \
  using name##n = kiln::dialect::Vector##n<T>;   \
  template <class Vector = name##n>              \
  constexpr Vector make_##name##n parameters {   \
    return {__VA_ARGS__};                        \
  }
#define KILN_ODD_VECTORS(name, T)   \
  KILN_VECTOR(name, T, 1, (T x), x) \
  KILN_VECTOR(name, T, 3, (T x, T y, T z), x, y, z)
#define KILN_VECTORS(name, T)               \
  KILN_ODD_VECTORS(name, T)                 \
  KILN_VECTOR(name, T, 2, (T x, T y), x, y) \
  KILN_VECTOR(name, T, 4, (T x, T y, T z, T w), x, y, z, w)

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
KILN_VECTOR(uint, unsigned, 1, (unsigned x), x)
KILN_BUILTIN uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }

#undef KILN_VECTOR
#undef KILN_ODD_VECTORS
#undef KILN_VECTORS

#endif
