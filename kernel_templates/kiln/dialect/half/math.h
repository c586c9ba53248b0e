// The mathematical functions, each correctly rounded. See common.h.

#define KILN_FOR_PAIRS(name_) \
  KILN_BUILTIN KILN_PAIR h2##name_(KILN_PAIR a_) { return {h##name_(a_.x), h##name_(a_.y)}; }
// One whose result in float is exact, or correctly rounded.
#define KILN_EXACT(name_, ...)                    \
  KILN_BUILTIN KILN_HALF h##name_(KILN_HALF a_) { \
    const float x_ = a_;                          \
    return __VA_ARGS__;                           \
  }                                               \
  KILN_FOR_PAIRS(name_)
#define KILN_INEXACT(name_)                                                                \
  KILN_BUILTIN KILN_HALF h##name_(KILN_HALF a_) {                                          \
    const auto function_ = [](auto x_) { return name_(x_); };                              \
    return KILN_RAW{kiln::dialect::correctly_rounded_<KILN_HALF::Format_>(function_, a_)}; \
  }                                                                                        \
  KILN_FOR_PAIRS(name_)

KILN_EXACT(ceil, ceilf(x_))
KILN_EXACT(floor, floorf(x_))
KILN_EXACT(rint, rintf(x_))
KILN_EXACT(trunc, truncf(x_))
KILN_EXACT(rcp, 1 / x_)
KILN_EXACT(sqrt, sqrtf(x_))
KILN_INEXACT(cos)
KILN_INEXACT(exp)
KILN_INEXACT(exp2)
KILN_INEXACT(exp10)
KILN_INEXACT(log)
KILN_INEXACT(log2)
KILN_INEXACT(log10)
KILN_INEXACT(rsqrt)
KILN_INEXACT(sin)
KILN_INEXACT(tanh)
KILN_EXACT(tanh_approx, __tanhf(x_))

#undef KILN_FOR_PAIRS
#undef KILN_EXACT
#undef KILN_INEXACT
