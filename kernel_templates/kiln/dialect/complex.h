// <cuComplex.h>.
#pragma once

#include <kiln/dialect/std/math.h>

using cuFloatComplex = float2;
using cuDoubleComplex = double2;
using cuComplex = cuFloatComplex;

namespace kiln::dialect {

/// Scaled first, so that the squares neither overflow nor underflow.
template <class Complex_>
KILN_DEVICE Complex_ complex_quotient_(Complex_ a_, Complex_ b_) {
  const auto scale_ = 1 / (fabs(b_.x) + fabs(b_.y));
  a_ = {a_.x * scale_, a_.y * scale_};
  b_ = {b_.x * scale_, b_.y * scale_};
  const auto square_ = b_.x * b_.x + b_.y * b_.y;
  return {(a_.x * b_.x + a_.y * b_.y) / square_, (a_.y * b_.x - a_.x * b_.y) / square_};
}

}  // namespace kiln::dialect

#define KILN_COMPLEX(Z_, T_, f_)                                                                \
  KILN_BUILTIN Z_ make_##Z_(T_ real_, T_ imaginary_) { return {real_, imaginary_}; }            \
  KILN_BUILTIN T_ cuCreal##f_(Z_ z_) { return z_.x; }                                           \
  KILN_BUILTIN T_ cuCimag##f_(Z_ z_) { return z_.y; }                                           \
  KILN_BUILTIN T_ cuCabs##f_(Z_ z_) { return hypot(z_.x, z_.y); }                               \
  KILN_BUILTIN Z_ cuConj##f_(Z_ z_) { return {z_.x, -z_.y}; }                                   \
  KILN_BUILTIN Z_ cuCadd##f_(Z_ a_, Z_ b_) { return {a_.x + b_.x, a_.y + b_.y}; }               \
  KILN_BUILTIN Z_ cuCsub##f_(Z_ a_, Z_ b_) { return {a_.x - b_.x, a_.y - b_.y}; }               \
  KILN_BUILTIN Z_ cuCmul##f_(Z_ a_, Z_ b_) {                                                    \
    return {a_.x * b_.x - a_.y * b_.y, a_.x * b_.y + a_.y * b_.x};                              \
  }                                                                                             \
  KILN_BUILTIN Z_ cuCdiv##f_(Z_ a_, Z_ b_) { return kiln::dialect::complex_quotient_(a_, b_); } \
  KILN_BUILTIN Z_ cuCfma##f_(Z_ a_, Z_ b_, Z_ c_) { return cuCadd##f_(cuCmul##f_(a_, b_), c_); }
KILN_COMPLEX(cuFloatComplex, float, f)
KILN_COMPLEX(cuDoubleComplex, double, )
#undef KILN_COMPLEX

KILN_BUILTIN cuComplex make_cuComplex(float real_, float imaginary_) { return {real_, imaginary_}; }
KILN_BUILTIN cuDoubleComplex cuComplexFloatToDouble(cuComplex z_) { return {z_.x, z_.y}; }
KILN_BUILTIN cuComplex cuComplexDoubleToFloat(cuDoubleComplex z_) {
  return {static_cast<float>(z_.x), static_cast<float>(z_.y)};
}
