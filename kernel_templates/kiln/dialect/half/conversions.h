// Conversions, and the packing of pairs. See common.h.

#define KILN_TO_HALF(name_, rounding_, From_)                                             \
  KILN_BUILTIN KILN_HALF name_(From_ x_) {                                                \
    return KILN_RAW{                                                                      \
        kiln::dialect::round_to_half_<KILN_HALF::Format_>(kiln::dialect::rounding_, x_)}; \
  }
#define KILN_FROM_HALF(name_, rounding_, To_)                                          \
  KILN_BUILTIN To_ name_(KILN_HALF x_) {                                               \
    return kiln::dialect::round_to_integer_<To_, float>(kiln::dialect::rounding_, x_); \
  }
// clang-format off
#define KILN_ROUNDINGS(define_, before_, after_, Type_) \
  define_(KILN_NAME(before_, after_##_rn), rn_, Type_)  \
  define_(KILN_NAME(before_, after_##_rz), rz_, Type_)  \
  define_(KILN_NAME(before_, after_##_rd), rd_, Type_)  \
  define_(KILN_NAME(before_, after_##_ru), ru_, Type_)
// clang-format on
#define KILN_INTEGER(name_, Type_)                    \
  KILN_ROUNDINGS(KILN_TO_HALF, __##name_##2, , Type_) \
  KILN_ROUNDINGS(KILN_FROM_HALF, __, 2##name_, Type_)

KILN_INTEGER(short, short)
KILN_INTEGER(ushort, unsigned short)
KILN_INTEGER(int, int)
KILN_INTEGER(uint, unsigned)
KILN_INTEGER(ll, long long)
KILN_INTEGER(ull, unsigned long long)
KILN_ROUNDINGS(KILN_TO_HALF, __float2, , float)
KILN_FROM_HALF(KILN_NAME(__, 2char_rz), rz_, signed char)
KILN_FROM_HALF(KILN_NAME(__, 2uchar_rz), rz_, unsigned char)

#undef KILN_TO_HALF
#undef KILN_FROM_HALF
#undef KILN_ROUNDINGS
#undef KILN_INTEGER

KILN_BUILTIN KILN_HALF KILN_NAME(__float2, )(float x_) { return x_; }
KILN_BUILTIN KILN_HALF KILN_NAME(__double2, )(double x_) { return x_; }
KILN_BUILTIN float KILN_NAME(__, 2float)(KILN_HALF x_) { return x_; }

KILN_BUILTIN short KILN_NAME(__, _as_short)(KILN_HALF x_) { return static_cast<short>(x_.bits_); }
KILN_BUILTIN unsigned short KILN_NAME(__, _as_ushort)(KILN_HALF x_) { return x_.bits_; }
KILN_BUILTIN KILN_HALF KILN_NAME(__ushort_as_, )(unsigned short bits_) { return KILN_RAW{bits_}; }
KILN_BUILTIN KILN_HALF KILN_NAME(__short_as_, )(short bits_) {
  return KILN_RAW{static_cast<unsigned short>(bits_)};
}

KILN_BUILTIN KILN_PAIR KILN_NAME(__floats2, 2_rn)(float x_, float y_) {
  return kiln::dialect::same_bits_<KILN_PAIR>(KILN_HALF::Format_::narrow_pair_(x_, y_));
}
KILN_BUILTIN KILN_PAIR KILN_NAME(__float22, 2_rn)(float2 a_) {
  return KILN_NAME(__floats2, 2_rn)(a_.x, a_.y);
}
KILN_BUILTIN KILN_PAIR KILN_NAME(__float2, 2_rn)(float x_) {
  return KILN_NAME(__floats2, 2_rn)(x_, x_);
}
KILN_BUILTIN float2 KILN_NAME(__, 22float2)(KILN_PAIR a_) { return make_float2(a_.x, a_.y); }
KILN_BUILTIN float __low2float(KILN_PAIR a_) { return a_.x; }
KILN_BUILTIN float __high2float(KILN_PAIR a_) { return a_.y; }

KILN_BUILTIN KILN_HALF KILN_NAME(__low2, )(KILN_PAIR a_) { return a_.x; }
KILN_BUILTIN KILN_HALF KILN_NAME(__high2, )(KILN_PAIR a_) { return a_.y; }
KILN_BUILTIN KILN_PAIR KILN_NAME(make_, 2)(KILN_HALF x_, KILN_HALF y_) { return {x_, y_}; }
KILN_BUILTIN KILN_PAIR KILN_NAME(__halves2, 2)(KILN_HALF x_, KILN_HALF y_) { return {x_, y_}; }
KILN_BUILTIN KILN_PAIR KILN_NAME(__low2, 2)(KILN_PAIR a_) { return {a_.x, a_.x}; }
KILN_BUILTIN KILN_PAIR KILN_NAME(__high2, 2)(KILN_PAIR a_) { return {a_.y, a_.y}; }
KILN_BUILTIN KILN_PAIR KILN_NAME(__lows2, 2)(KILN_PAIR a_, KILN_PAIR b_) { return {a_.x, b_.x}; }
KILN_BUILTIN KILN_PAIR KILN_NAME(__highs2, 2)(KILN_PAIR a_, KILN_PAIR b_) { return {a_.y, b_.y}; }
KILN_BUILTIN KILN_PAIR __lowhigh2highlow(KILN_PAIR a_) { return {a_.y, a_.x}; }
