// Activations, each in a form that neither overflows nor cancels.
#pragma once

#include <kiln/functors/arithmetic.h>
#include <kiln/functors/selection.h>

namespace kiln::op {

template <class T>
KILN_DEVICE T leaky_relu(T x, T slope) {
  return x > 0 ? x : multiply(x, slope);
}

template <class T>
KILN_DEVICE T elu(T x, T alpha) {
  return x > 0 ? x : alpha * math::expm1(x);
}

template <class T>
KILN_DEVICE T selu(T x, T alpha, T scale) {
  return scale * elu(x, alpha);
}

template <class T>
KILN_DEVICE T sigmoid(T x) {
  const T small = math::exp(-math::fabs(x));
  return share_of(x < 0 ? small : T{1}, 1 + small);
}

template <class T>
KILN_DEVICE T silu(T x) {
  return x * sigmoid(x);
}

/// x / (1 + 2^(x * slope)). Both sides of the fraction are scaled by 2^-24, so that neither
/// overflows before bfloat16 would underflow.
KILN_DEVICE f32 gated_by_exp2(f32 x, f32 slope) {
  const f32 scaled = native::approximate_exp2(math::fma(x, slope, -24.0F));
  return x * (inverse(scaled + 0x1p-24F) * 0x1p-24F);
}

/// For a 16-bit result, a third of the instructions: it is within 1e-5 of the true one.
KILN_DEVICE f32 silu_of_half(f32 x) { return gated_by_exp2(x, -1.44269504F); }

KILN_DEVICE f64 log1p_of_fraction(f64 x) { return math::log1p(x); }

/// For `x` in [0, 1], a third of the instructions of log1p.
KILN_DEVICE f32 log1p_of_fraction(f32 x) {
  // It is x + x^2 P(x), where P is a minimax fit of the relative error.
  constexpr f32 fit[] = {0.0053648185F, -0.0300657693F, 0.0792044997F, -0.137537986F,
                         0.191536531F,  -0.248571634F,  0.33321324F,   -0.499996483F};
  f32 p = fit[0];
  KILN_UNROLL
  for (int i = 1; i < 8; ++i) p = math::fma(p, x, fit[i]);
  return math::fma(x * p, x, x);
}

template <class T>
KILN_DEVICE T log_sigmoid(T x) {
  return minimum(x, T{0}) - log1p_of_fraction(math::exp(-math::fabs(x)));
}

template <class T>
KILN_DEVICE T softplus(T x, T beta, T threshold) {
  return beta * x > threshold ? x : log_sigmoid(-beta * x) * (-1 / beta);
}

template <class T>
KILN_DEVICE T mish(T x) {
  // tanh(log(1 + e)) is n / (n + 2) for n = e (e + 2). Past 20 that is 1, even in double.
  const T e = math::exp(minimum(x, T{20}));
  const T n = e * (e + 2);
  return x * share_of(n, n + 2);
}

template <class T>
KILN_DEVICE T softsign(T x) {
  return x / (1 + math::fabs(x));
}

template <class T>
KILN_DEVICE T hard_sigmoid(T x, T alpha, T beta) {
  return clip(math::fma(alpha, x, beta), T{0}, T{1});
}

template <class T>
KILN_DEVICE T hard_swish(T x) {
  return x * (clip(x + 3, T{0}, T{6}) * (T{1} / 6));
}

template <class T>
KILN_DEVICE T hard_shrink(T x, T lambda) {
  return math::fabs(x) <= lambda ? T{0} : x;
}

template <class T>
KILN_DEVICE T soft_shrink(T x, T lambda) {
  return math::fabs(x) <= lambda ? T{0} : x - math::copysign(lambda, x);
}

/// exp(x), for an `x` that is a difference from a row's maximum. Scaling it to base 2 adds no more
/// error than rounding that difference did.
KILN_DEVICE f32 softmax_weight(f32 x) { return native::approximate_exp2(x * 1.44269504F); }
KILN_DEVICE f64 softmax_weight(f64 x) { return math::exp(x); }

KILN_DEVICE f64 normal_cdf(f64 x) { return 0.5 * math::erfc(x * -0.70710678118654752); }

/// Takes half the instructions of erfc, which keeps GELU bound by memory even on 16-bit data.
KILN_DEVICE f32 normal_cdf(f32 x) {
  // The tail beyond a is t P(t) exp(-a^2 / 2), for t = 1 / (1 + 0.3 a). P is a minimax fit of the
  // relative error over 0 <= a <= 15, where the tail underflows.
  constexpr f32 fit[] = {0.0351800323F, -0.155147955F, 0.202826247F, -0.0504534766F,
                         0.126863673F,  0.10042385F,   0.120673008F, 0.119634509F};
  const f32 t = native::approximate_reciprocal(math::fma(math::fabs(x), 0.3F, 1.0F));
  f32 p = fit[0];
  KILN_UNROLL
  for (int i = 1; i < 8; ++i) p = math::fma(p, t, fit[i]);
  const f32 tail = t * p * math::exp2(x * x * -0.72134752F);
  return x < 0 ? tail : 1 - tail;
}

template <class T>
KILN_DEVICE T gelu(T x) {
  return x * normal_cdf(x);
}

/// For a 16-bit result, half the instructions. It is within 4e-5 of the true one above -4, and
/// within 2e-3 below, where only bfloat16 has many values.
KILN_DEVICE f32 gelu_of_half(f32 x) {
  // The tail beyond a is 2^P(a). P is a weighted minimax fit over 0 <= a <= 13.2.
  // At 15 the tail is 0.
  constexpr f32 fit[] = {5.07027877e-8F,  -2.86160116e-6F, 6.92111571e-5F,
                         -0.00095511711F, 0.00853515137F,  -0.0539354049F,
                         -0.458537966F,   -1.15120828F,    -1.0F};
  const f32 a = math::fmin(math::fabs(x), 15.0F);
  f32 p = fit[0];
  KILN_UNROLL
  for (int i = 1; i < 9; ++i) p = math::fma(p, a, fit[i]);
  const f32 tail = native::approximate_exp2(p);
  return x * (x < 0 ? tail : 1 - tail);
}

template <class T>
KILN_DEVICE T gelu_tanh(T x) {
  // (1 + tanh(u)) / 2 is sigmoid(2 u).
  const auto twice_root_2_over_pi = static_cast<T>(1.5957691216057308);
  return x * sigmoid(twice_root_2_over_pi * x * math::fma(static_cast<T>(0.044715) * x, x, T{1}));
}

/// As silu_of_half(). The constants are those above, times -log2(e).
KILN_DEVICE f32 gelu_tanh_of_half(f32 x) {
  return gated_by_exp2(x, math::fma(x * x, -0.102943240F, -2.30220820F));
}

}  // namespace kiln::op
