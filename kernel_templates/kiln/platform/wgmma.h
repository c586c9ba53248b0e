// Hopper's warpgroup MMA: 64 x N by 32 bytes of k, for any N that is a multiple of 16. It runs
// asynchronously. wgmma_k_major.h has the types besides 16-bit floats.
// Only a plan for a target with wgmma includes this.
#pragma once

#include <kiln/platform/matrix.h>

namespace kiln::native {

constexpr int warpgroup_threads = 128;

/// wgmma's descriptor of a matrix in shared memory with the 128B swizzle. In an MN-major one,
/// `panel_bytes` lie between one 64 elements of mn and the next.
KILN_DEVICE u64 matrix_descriptor(const void* first, u32 panel_bytes) {
  constexpr u64 swizzle_128 = u64{1} << 62;
  constexpr u64 eight_lines = 8 * 128;
  return swizzle_128 | eight_lines / 16 << 32 | panel_bytes / 16 << 16 |
         shared_address(first) / 16 % (1 << 14);
}

/// The descriptor of a matrix that starts so many bytes later. Only its low word changes.
KILN_DEVICE u64 advanced(u64 descriptor, u32 bytes) {
  asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; add.u32 low, low, %1; mov.b64 %0, {low, "
      "high}; }"
      : "+l"(descriptor)
      : "r"(bytes / 16));
  return descriptor;
}

// The instruction spells out each of its accumulators.
// clang-format off
#define KILN_EIGHT(c, i) c(d[i]), c(d[i + 1]), c(d[i + 2]), c(d[i + 3]), \
                         c(d[i + 4]), c(d[i + 5]), c(d[i + 6]), c(d[i + 7])
#define KILN_NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define KILN_NAMES_32 KILN_NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define KILN_NAMES_48 KILN_NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define KILN_NAMES_64 KILN_NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define KILN_NAMES_80 KILN_NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define KILN_NAMES_96 KILN_NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define KILN_NAMES_112 KILN_NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define KILN_NAMES_128 KILN_NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define KILN_NAMES_144 KILN_NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define KILN_NAMES_160 KILN_NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define KILN_NAMES_176 KILN_NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define KILN_NAMES_192 KILN_NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define KILN_NAMES_208 KILN_NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define KILN_NAMES_224 KILN_NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define KILN_NAMES_240 KILN_NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define KILN_NAMES_256 KILN_NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define KILN_D_16(c) KILN_EIGHT(c, 0)
#define KILN_D_32(c) KILN_D_16(c), KILN_EIGHT(c, 8)
#define KILN_D_48(c) KILN_D_32(c), KILN_EIGHT(c, 16)
#define KILN_D_64(c) KILN_D_48(c), KILN_EIGHT(c, 24)
#define KILN_D_80(c) KILN_D_64(c), KILN_EIGHT(c, 32)
#define KILN_D_96(c) KILN_D_80(c), KILN_EIGHT(c, 40)
#define KILN_D_112(c) KILN_D_96(c), KILN_EIGHT(c, 48)
#define KILN_D_128(c) KILN_D_112(c), KILN_EIGHT(c, 56)
#define KILN_D_144(c) KILN_D_128(c), KILN_EIGHT(c, 64)
#define KILN_D_160(c) KILN_D_144(c), KILN_EIGHT(c, 72)
#define KILN_D_176(c) KILN_D_160(c), KILN_EIGHT(c, 80)
#define KILN_D_192(c) KILN_D_176(c), KILN_EIGHT(c, 88)
#define KILN_D_208(c) KILN_D_192(c), KILN_EIGHT(c, 96)
#define KILN_D_224(c) KILN_D_208(c), KILN_EIGHT(c, 104)
#define KILN_D_240(c) KILN_D_224(c), KILN_EIGHT(c, 112)
#define KILN_D_256(c) KILN_D_240(c), KILN_EIGHT(c, 120)
// Each N, with the numbers of the operands that follow its accumulators.
#define KILN_EACH_WIDTH(X, type) \
  X(type, 16, 8, 9, 10, 11, 12, 13, 14) \
  X(type, 32, 16, 17, 18, 19, 20, 21, 22) \
  X(type, 48, 24, 25, 26, 27, 28, 29, 30) \
  X(type, 64, 32, 33, 34, 35, 36, 37, 38) \
  X(type, 80, 40, 41, 42, 43, 44, 45, 46) \
  X(type, 96, 48, 49, 50, 51, 52, 53, 54) \
  X(type, 112, 56, 57, 58, 59, 60, 61, 62) \
  X(type, 128, 64, 65, 66, 67, 68, 69, 70) \
  X(type, 144, 72, 73, 74, 75, 76, 77, 78) \
  X(type, 160, 80, 81, 82, 83, 84, 85, 86) \
  X(type, 176, 88, 89, 90, 91, 92, 93, 94) \
  X(type, 192, 96, 97, 98, 99, 100, 101, 102) \
  X(type, 208, 104, 105, 106, 107, 108, 109, 110) \
  X(type, 224, 112, 113, 114, 115, 116, 117, 118) \
  X(type, 240, 120, 121, 122, 123, 124, 125, 126) \
  X(type, 256, 128, 129, 130, 131, 132, 133, 134)
#define KILN_WGMMA(type, width, flag, operands, ...)                                      \
  if constexpr (is_same<T, type> && N == width)                                           \
    asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %" #flag ", 0;\n"                  \
                 "wgmma.mma_async.sync.aligned.m64n" #width "k16.f32." #type "." #type    \
                 " {" KILN_NAMES_##width "}, " operands "; }"                             \
                 : KILN_D_##width("+f") : "r"(int{accumulates}), __VA_ARGS__);
#define KILN_FROM_SHARED(type, width, flag, i0, i1, i2, i3, i4, i5)                       \
  KILN_WGMMA(type, width, flag, "%" #i0 ", %" #i1 ", adds, 1, 1, %" #i2 ", %" #i3,        \
             "l"(a), "l"(b), "n"(int{AMnMajor}), "n"(int{BMnMajor}))
#define KILN_FROM_REGISTERS(type, width, flag, i0, i1, i2, i3, i4, i5)                    \
  KILN_WGMMA(type, width, flag,                                                           \
             "{%" #i0 ", %" #i1 ", %" #i2 ", %" #i3 "}, %" #i4 ", adds, 1, 1, %" #i5,     \
             "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]),      \
             "l"(b), "n"(int{BMnMajor}))
// clang-format on

/// A warpgroup starts to add to its 64 x `N` accumulators `d`, or to replace them, over a k of 16.
template <class T, int N, bool AMnMajor, bool BMnMajor>
KILN_DEVICE void wgmma(f32 (&d)[N / 2], u64 a, u64 b, bool accumulates = true) {
  KILN_EACH_WIDTH(KILN_FROM_SHARED, f16)
  KILN_EACH_WIDTH(KILN_FROM_SHARED, bf16)
}

/// The same with A in registers, as mma.sync takes it. They are in use until the wait.
template <class T, int N, bool BMnMajor>
KILN_DEVICE void wgmma(f32 (&d)[N / 2], const Pack<u32, 4>& a, u64 b, bool accumulates = true){
    KILN_EACH_WIDTH(KILN_FROM_REGISTERS, f16) KILN_EACH_WIDTH(KILN_FROM_REGISTERS, bf16)}

KILN_DEVICE void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
KILN_DEVICE void wgmma_commit_group() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int Pending>
KILN_DEVICE void wgmma_wait_group() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}
/// Keeps the compiler from moving a use of the value across this point.
KILN_DEVICE void fence_register(f32& value) { asm volatile("" : "+f"(value)::"memory"); }
KILN_DEVICE void fence_register(i32& value) { asm volatile("" : "+r"(value)::"memory"); }
KILN_DEVICE void fence_register(u32& value) { asm volatile("" : "+r"(value)::"memory"); }

}  // namespace kiln::native
