// <new>, for placement. The vendors' compilers have that built in.
#pragma once

#include <kiln/dialect/std/stddef.h>

#if defined(KILN_HOST_WAVE_SIZE)
inline void* operator new(size_t /*bytes*/, void* place_) noexcept { return place_; }
inline void* operator new[](size_t /*bytes*/, void* place_) noexcept { return place_; }
#endif
