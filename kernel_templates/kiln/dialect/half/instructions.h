// The two formats, with the target's own instructions in place of the portable arithmetic.
#pragma once

#include <kiln/dialect/half/formats.h>

namespace kiln::dialect {

#if defined(KILN_NVRTC)

#define KILN_PTX_1(name_, instruction_, Word_, kind_)         \
  static KILN_DEVICE Word_ name_(Word_ a_) {                  \
    asm(instruction_ " %0, %1;" : "=" kind_(a_) : kind_(a_)); \
    return a_;                                                \
  }
#define KILN_PTX_2(name_, instruction_, Word_, kind_)                        \
  static KILN_DEVICE Word_ name_(Word_ a_, Word_ b_) {                       \
    asm(instruction_ " %0, %1, %2;" : "=" kind_(a_) : kind_(a_), kind_(b_)); \
    return a_;                                                               \
  }
#define KILN_PTX_3(name_, instruction_, Word_, kind_)                                       \
  static KILN_DEVICE Word_ name_(Word_ a_, Word_ b_, Word_ c_) {                            \
    asm(instruction_ " %0, %1, %2, %3;" : "=" kind_(a_) : kind_(a_), kind_(b_), kind_(c_)); \
    return a_;                                                                              \
  }
#define KILN_PTX(operands_, name_, instruction_)                 \
  KILN_PTX_##operands_(name_, instruction_, unsigned short, "h") \
      KILN_PTX_##operands_(name_, instruction_ "x2", unsigned, "r")

#define KILN_FUSED(type_)         \
  KILN_PTX(1, neg_, "neg." type_) \
  KILN_PTX(1, abs_, "abs." type_) \
  KILN_PTX(3, fma_, "fma.rn." type_)
// Without .rn, the assembler may fuse a product with a sum.
#define KILN_UNFUSED(type_)             \
  KILN_PTX(2, add_, "add." type_)       \
  KILN_PTX(2, sub_, "sub." type_)       \
  KILN_PTX(2, mul_, "mul." type_)       \
  KILN_PTX(2, add_rn_, "add.rn." type_) \
  KILN_PTX(2, sub_rn_, "sub.rn." type_) \
  KILN_PTX(2, mul_rn_, "mul.rn." type_)
#define KILN_SINCE_AMPERE(type_)                                                     \
  KILN_PTX(2, max_, "max." type_)                                                    \
  KILN_PTX(2, min_, "min." type_)                                                    \
  KILN_PTX(2, max_nan_, "max.NaN." type_)                                            \
  KILN_PTX(2, min_nan_, "min.NaN." type_)                                            \
  static KILN_DEVICE unsigned narrow_pair_(float low_, float high_) {                \
    unsigned bits_;                                                                  \
    asm("cvt.rn." type_ "x2.f32 %0, %1, %2;" : "=r"(bits_) : "f"(high_), "f"(low_)); \
    return bits_;                                                                    \
  }

struct Float16_ : Portable_<Float16Bits_> {
  KILN_FUSED("f16")
  KILN_UNFUSED("f16")
#if __CUDA_ARCH__ >= 800
  KILN_SINCE_AMPERE("f16")
#endif
};

struct BFloat16_ : Portable_<BFloat16Bits_> {
#if __CUDA_ARCH__ >= 800
  KILN_FUSED("bf16")
  KILN_SINCE_AMPERE("bf16")
#endif
#if __CUDA_ARCH__ >= 900
  KILN_UNFUSED("bf16")
#elif __CUDA_ARCH__ >= 800
#define KILN_BY_FMA(name_, ...)                             \
  template <class Word_>                                    \
  static KILN_DEVICE Word_ name_(Word_ a_, Word_ b_) {      \
    return fma_(__VA_ARGS__);                               \
  }                                                         \
  template <class Word_>                                    \
  static KILN_DEVICE Word_ name_##rn_(Word_ a_, Word_ b_) { \
    return fma_(__VA_ARGS__);                               \
  }
  // a * 1 + b, b * -1 + a, and a * b + -0.
  KILN_BY_FMA(add_, a_, static_cast<Word_>(0x3f803f80), b_)
  KILN_BY_FMA(sub_, b_, static_cast<Word_>(0xbf80bf80), a_)
  KILN_BY_FMA(mul_, a_, b_, static_cast<Word_>(0x80008000))
#undef KILN_BY_FMA
#endif
};

#undef KILN_PTX_1
#undef KILN_PTX_2
#undef KILN_PTX_3
#undef KILN_PTX
#undef KILN_FUSED
#undef KILN_UNFUSED
#undef KILN_SINCE_AMPERE

#elif defined(__HIPCC_RTC__)

struct Float16_ : Portable_<Float16Bits_> {
  using Two_ = _Float16 __attribute__((__ext_vector_type__(2)));
  static KILN_DEVICE _Float16 number_(unsigned short bits_) { return same_bits_<_Float16>(bits_); }
  static KILN_DEVICE Two_ number_(unsigned bits_) { return same_bits_<Two_>(bits_); }

#define KILN_OPERATOR(name_, sign_)                                                            \
  template <class Word_>                                                                       \
  static KILN_DEVICE Word_ name_(Word_ a_, Word_ b_) {                                         \
    return same_bits_<Word_>(number_(a_) sign_ number_(b_));                                   \
  }                                                                                            \
  template <class Word_>                                                                       \
  static KILN_DEVICE Word_ name_##rn_(Word_ a_, Word_ b_) {                                    \
    _Pragma("clang fp contract(off)") return same_bits_<Word_>(number_(a_) sign_ number_(b_)); \
  }
  KILN_OPERATOR(add_, +)
  KILN_OPERATOR(sub_, -)
  KILN_OPERATOR(mul_, *)
#undef KILN_OPERATOR

  template <class Word_>
  static KILN_DEVICE Word_ fma_(Word_ a_, Word_ b_, Word_ c_) {
    return same_bits_<Word_>(__builtin_elementwise_fma(number_(a_), number_(b_), number_(c_)));
  }
};
using BFloat16_ = Portable_<BFloat16Bits_>;

#else

using Float16_ = Portable_<Float16Bits_>;
using BFloat16_ = Portable_<BFloat16Bits_>;

#endif

}  // namespace kiln::dialect
