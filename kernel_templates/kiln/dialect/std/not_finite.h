// Infinity and NaN as constant expressions, which the compilers spell differently.
#pragma once

#include <kiln/dialect/builtins.h>

#if defined(KILN_NVRTC)
#define KILN_INFINITY __builtin_bit_cast(float, 0x7f800000)
#define KILN_NAN __builtin_bit_cast(float, 0x7fc00000)
#else
#define KILN_INFINITY __builtin_inff()
#define KILN_NAN __builtin_nanf("")
#endif
