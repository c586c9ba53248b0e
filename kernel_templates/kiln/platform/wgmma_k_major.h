// wgmma for the types that it reads only along k: TF32, float8 and int8. They have a header of
// their own, so that a kernel of 16-bit floats does not parse them.
#pragma once

#include <kiln/platform/wgmma.h>

namespace kiln::native {

// clang-format off
#define KILN_K_MAJOR(type, width, flag, i0, i1, constraint, suffix, signs)                \
  if constexpr (is_same<T, type> && N == width)                                           \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %" #flag ", 0;\n"                  \
                 "wgmma.mma_async.sync.aligned.m64n" #width suffix                        \
                 " {" KILN_NAMES_##width "}, %" #i0 ", %" #i1 ", adds" signs "; }"        \
                 : KILN_D_##width(constraint) : "r"(int{accumulates}), "l"(a), "l"(b));
#define KILN_TF32(type, width, flag, i0, i1, ...) \
  KILN_K_MAJOR(type, width, flag, i0, i1, "+f", "k8.f32.tf32.tf32", ", 1, 1")
#define KILN_FLOAT8(type, width, flag, i0, i1, ...) \
  KILN_K_MAJOR(type, width, flag, i0, i1, "+f", "k32.f32." #type "." #type, ", 1, 1")
#define KILN_INT8(type, width, flag, i0, i1, ...) \
  KILN_K_MAJOR(type, width, flag, i0, i1, "+r", "k32.s32.s8.s8", "")

/// As wgmma(), over 32 bytes of k. f32 stands for TF32, whose low bits it ignores.
template <class T, int N, class Accumulator>
KILN_DEVICE void wgmma_k_major(Accumulator (&d)[N / 2], u64 a, u64 b, bool accumulates) {
  KILN_EACH_WIDTH(KILN_TF32, f32)
  KILN_EACH_WIDTH(KILN_FLOAT8, e4m3)
  KILN_EACH_WIDTH(KILN_FLOAT8, e5m2)
  KILN_EACH_WIDTH(KILN_INT8, i8)
}
// clang-format on

}  // namespace kiln::native
