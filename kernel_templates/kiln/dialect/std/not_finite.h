// Infinity and NaN as constant expressions, which the compilers spell differently.
#pragma once

#include <kiln/dialect/builtins.h>

#if defined(KILN_NVRTC)
#define KILN_INFINITY (1.0F / 0.0F)
#define KILN_NAN (-(0.0F / 0.0F))
#else
#define KILN_INFINITY __builtin_inff()
#define KILN_NAN __builtin_nanf("")
#endif
