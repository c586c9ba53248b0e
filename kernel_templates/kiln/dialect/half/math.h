// The mathematical functions. See common.h.

#define KILN_FUNCTION(name_, ...)                 \
  KILN_BUILTIN KILN_HALF h##name_(KILN_HALF a_) { \
    const float x_ = a_;                          \
    return __VA_ARGS__;                           \
  }                                               \
  KILN_BUILTIN KILN_PAIR h2##name_(KILN_PAIR a_) { return {h##name_(a_.x), h##name_(a_.y)}; }
#define KILN_ROUNDED(name_) \
  KILN_FUNCTION(name_, KILN_RAW{kiln::dialect::Elementary_<KILN_HALF::Format_>::name_##_(x_)})

KILN_FUNCTION(ceil, ceilf(x_))
KILN_FUNCTION(floor, floorf(x_))
KILN_FUNCTION(rint, rintf(x_))
KILN_FUNCTION(trunc, truncf(x_))
KILN_FUNCTION(tanh_approx, kiln::dialect::approximate_tanh_(x_))
KILN_ROUNDED(cos)
KILN_ROUNDED(exp)
KILN_ROUNDED(exp2)
KILN_ROUNDED(exp10)
KILN_ROUNDED(log)
KILN_ROUNDED(log2)
KILN_ROUNDED(log10)
KILN_ROUNDED(rcp)
KILN_ROUNDED(rsqrt)
KILN_ROUNDED(sin)
KILN_ROUNDED(sqrt)
KILN_ROUNDED(tanh)

#undef KILN_FUNCTION
#undef KILN_ROUNDED
