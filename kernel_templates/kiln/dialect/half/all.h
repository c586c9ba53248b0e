// One format's types and functions, in the order in which they need each other. See common.h.

// clang-format off
#include <kiln/dialect/half/types.h>
#include <kiln/dialect/half/conversions.h>
#include <kiln/dialect/half/arithmetic.h>
#include <kiln/dialect/half/comparisons.h>
#include <kiln/dialect/half/math.h>
#include <kiln/dialect/half/memory.h>
// clang-format on

#undef KILN_FORMAT
#undef KILN_HALF
#undef KILN_PAIR
#undef KILN_RAW
#undef KILN_RAW_PAIR
#undef KILN_NAME
#undef KILN_PTX_TYPE
#undef KILN_FIRST_ATOMIC_ARCH
