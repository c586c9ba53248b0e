// <stdlib.h>, <stdio.h>, <string.h> and <time.h>, as far as a GPU has them.
#pragma once

#include <kiln/dialect/std/stddef.h>

using ulong = unsigned long;

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

#if defined(KILN_NVRTC)
KILN_BUILTIN void abort() { __trap(); }
#endif

namespace std {

using ::abort;
using ::abs;
using ::clock;
using ::clock_t;
using ::free;
using ::labs;
using ::llabs;
using ::malloc;
using ::memcpy;
using ::memset;
using ::printf;

}  // namespace std
