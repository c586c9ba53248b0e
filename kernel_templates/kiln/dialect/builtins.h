// What CUDA gives a kernel that includes nothing, where hipRTC or the host's compiler lacks it.
// A source that includes none of the dialect gets only the parts whose names it mentions, by the
// table in runtime/backends/dialect.cpp.
//
// Every function is a template. A template costs little until it is called, and gives way to a
// plain function of the same name: the compiler's own, or one that the user wrote.
//
// The parts are read before the user's macros. The rest of the dialect, and the helpers that it
// shares with them, may be read after `#define T float`. So there each name that is not CUDA's or
// C++'s ends in an underscore.
#pragma once

#include <kiln/dialect/builtins/core.h>

#if !defined(KILN_NVRTC)
#include <kiln/dialect/builtins/bits.h>
#include <kiln/dialect/builtins/math.h>
#include <kiln/dialect/builtins/memory.h>
#include <kiln/dialect/builtins/rounded.h>
#include <kiln/dialect/builtins/special.h>
#include <kiln/dialect/builtins/system.h>
#include <kiln/dialect/builtins/vectors.h>
#include <kiln/dialect/builtins/warp.h>

/// The platform, under names that are safe from the user's macros.
namespace kiln::dialect {

constexpr int wave_size_ = wave_size;

KILN_BUILTIN float widen_float16_(u16 bits) {
#if defined(KILN_HOST_WAVE_SIZE)
  if ((bits & 0x7fff) > 0x7c00) return bit_cast<float>(0x7fffffff);  // NVIDIA's NaN.
#endif
  return native::widen_float16(bits);
}
KILN_BUILTIN u16 round_to_float16_(float value) { return native::round_to_float16(value); }

#if defined(KILN_HOST_WAVE_SIZE)
KILN_BUILTIN bool grid_is_cooperative_() { return host::block->is_cooperative; }
KILN_BUILTIN void sync_grid_() { host::block->grid_barrier(host::block); }
#endif

}  // namespace kiln::dialect
#endif
