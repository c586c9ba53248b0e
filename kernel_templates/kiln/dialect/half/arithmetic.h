// Arithmetic, as functions and as operators. See common.h.

#define KILN_BITS(x_) kiln::dialect::bits_of_(x_)
#define KILN_APPLY(operation_, ...) KILN_HALF::Format_::operation_(__VA_ARGS__)
#define KILN_SATURATE(...) kiln::dialect::saturate_<KILN_HALF::Format_>(__VA_ARGS__)

// Each defines a function for the type `T_` from an expression in the bits of a_, b_ and c_.
#define KILN_UNARY(T_, name_, ...) \
  KILN_BUILTIN T_ name_(T_ a_) { return kiln::dialect::same_bits_<T_>(__VA_ARGS__); }
#define KILN_BINARY(T_, name_, ...) \
  KILN_BUILTIN T_ name_(T_ a_, T_ b_) { return kiln::dialect::same_bits_<T_>(__VA_ARGS__); }
#define KILN_TERNARY(T_, name_, ...) \
  KILN_BUILTIN T_ name_(T_ a_, T_ b_, T_ c_) { return kiln::dialect::same_bits_<T_>(__VA_ARGS__); }

#define KILN_OPERATOR(T_, sign_, operation_)                                            \
  KILN_BINARY(T_, operator sign_, KILN_APPLY(operation_, KILN_BITS(a_), KILN_BITS(b_))) \
  KILN_BUILTIN T_& operator sign_##=(T_& a_, T_ b_) { return a_ = a_ sign_ b_; }

#define KILN_FORMS(T_, name_, sign_, operation_)                                         \
  KILN_OPERATOR(T_, sign_, operation_)                                                   \
  KILN_BINARY(T_, name_, a_ sign_ b_)                                                    \
  KILN_BINARY(T_, name_##_rn, KILN_APPLY(operation_##rn_, KILN_BITS(a_), KILN_BITS(b_))) \
  KILN_BINARY(T_, name_##_sat, KILN_SATURATE(KILN_BITS(a_ sign_ b_)))

#define KILN_EXTREME(T_, name_, operation_)                                    \
  KILN_BINARY(T_, name_, KILN_APPLY(operation_, KILN_BITS(a_), KILN_BITS(b_))) \
  KILN_BINARY(T_, name_##_nan, KILN_APPLY(operation_##nan_, KILN_BITS(a_), KILN_BITS(b_)))

#define KILN_STEP(T_, twice_, sign_, ...)                                            \
  KILN_BUILTIN T_& operator twice_(T_& a_) { return a_ = a_ sign_ T_(__VA_ARGS__); } \
  KILN_BUILTIN T_ operator twice_(T_& a_, int) {                                     \
    const T_ before_ = a_;                                                           \
    twice_ a_;                                                                       \
    return before_;                                                                  \
  }

// `two_` is the 2 in the names for pairs, and the rest are the ones that ++ adds.
#define KILN_ARITHMETIC(T_, two_, ...)                                                          \
  KILN_FORMS(T_, __hadd##two_, +, add_)                                                         \
  KILN_FORMS(T_, __hsub##two_, -, sub_)                                                         \
  KILN_FORMS(T_, __hmul##two_, *, mul_)                                                         \
  KILN_OPERATOR(T_, /, div_)                                                                    \
  KILN_BINARY(T_, __h##two_##div, a_ / b_)                                                      \
  KILN_EXTREME(T_, __hmax##two_, max_)                                                          \
  KILN_EXTREME(T_, __hmin##two_, min_)                                                          \
  KILN_TERNARY(T_, __hfma##two_, KILN_APPLY(fma_, KILN_BITS(a_), KILN_BITS(b_), KILN_BITS(c_))) \
  KILN_TERNARY(T_, __hfma##two_##_sat, KILN_SATURATE(KILN_BITS(__hfma##two_(a_, b_, c_))))      \
  KILN_TERNARY(T_, __hfma##two_##_relu, __hmax##two_##_nan(__hfma##two_(a_, b_, c_), T_()))     \
  KILN_UNARY(T_, __habs##two_, KILN_APPLY(abs_, KILN_BITS(a_)))                                 \
  KILN_UNARY(T_, __hneg##two_, KILN_APPLY(neg_, KILN_BITS(a_)))                                 \
  KILN_UNARY(T_, operator-, __hneg##two_(a_))                                                   \
  KILN_UNARY(T_, operator+, a_)                                                                 \
  KILN_STEP(T_, ++, +, __VA_ARGS__)                                                             \
  KILN_STEP(T_, --, -, __VA_ARGS__)

KILN_ARITHMETIC(KILN_HALF, , 1.0F)
KILN_ARITHMETIC(KILN_PAIR, 2, 1.0F, 1.0F)

/// a * b + c, of complex numbers. It goes lane by lane, since CUDA 13.0 assembles a pair of
/// bfloat16 (-y, y) without the sign.
KILN_BUILTIN KILN_PAIR __hcmadd(KILN_PAIR a_, KILN_PAIR b_, KILN_PAIR c_) {
  return {__hfma(-a_.y, b_.y, __hfma(a_.x, b_.x, c_.x)),
          __hfma(a_.y, b_.x, __hfma(a_.x, b_.y, c_.y))};
}

#undef KILN_BITS
#undef KILN_APPLY
#undef KILN_SATURATE
#undef KILN_UNARY
#undef KILN_BINARY
#undef KILN_TERNARY
#undef KILN_OPERATOR
#undef KILN_FORMS
#undef KILN_EXTREME
#undef KILN_STEP
#undef KILN_ARITHMETIC
