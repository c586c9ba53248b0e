// <new>, for placement. NVRTC has that built in.
#pragma once

#include <kiln/dialect/std/stddef.h>

#if !defined(KILN_NVRTC)
KILN_BUILTIN void* operator new(size_t /*bytes*/, void* place_) noexcept { return place_; }
KILN_BUILTIN void* operator new[](size_t /*bytes*/, void* place_) noexcept { return place_; }
#endif
