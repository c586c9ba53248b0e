// What `kiln check` runs: calls, each with plain float64 loops that share no code with the kernels.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "output.h"
#include "values.h"

namespace kiln::tool::conformance {

using Index = std::int64_t;
/// A tensor's elements in row-major order.
using Vector = std::vector<double>;
using Vectors = std::vector<Vector>;

struct Case {
  std::string op;
  /// Tensors, as a request spells them.
  std::vector<Json> inputs;
  Json attrs;
  /// The outputs, from the inputs.
  std::function<Vectors(const Vectors&)> reference;
  /// How many terms an element of the result may add up, which sets the error to allow.
  double terms = 1;
  /// Whether to check its gradient too, if it has one.
  bool smooth = true;
  /// Whether those terms have a factor that is rounded to the dtype, as attention's weights are.
  bool rounds_terms = false;
};
using Cases = std::vector<Case>;

/// Standard normal floats, or small integers.
inline Json some(DType dtype, const Dims& shape) {
  const bool is_signed = name_of(dtype).starts_with("int");
  const Json bounds = is_float(dtype) || dtype == DType::boolean
                          ? Json::object()
                          : Json{{"low", is_signed ? -9 : 0}, {"high", 10}};
  return {{"dtype", name_of(dtype)}, {"shape", shape}, {"random", bounds}};
}

inline Json between(DType dtype, const Dims& shape, double low, double high) {
  return {{"dtype", name_of(dtype)}, {"shape", shape}, {"random", {{"low", low}, {"high", high}}}};
}

inline Json listed(DType dtype, const Json& data) {
  return {{"dtype", name_of(dtype)}, {"data", data}};
}

/// The elements `each(0)` to `each(count - 1)`.
template <class Each>
Vector tabulate(Index count, const Each& each) {
  Vector values;
  for (Index i = 0; i < count; ++i) values.push_back(static_cast<double>(each(i)));
  return values;
}

/// A reference with one output, from a function of the inputs and an element's index.
template <class Each>
auto by_element(Index count, Each each) {
  return [=](const Vectors& x) {
    return Vectors{tabulate(count, [&](Index i) { return each(x, i); })};
  };
}

template <class Term>
double total(Index count, const Term& term) {
  long double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return static_cast<double>(sum);
}

/// An index that may count from the end.
inline Index position(double index, Index extent) {
  return (static_cast<Index>(index) + extent) % extent;
}

// Cases for an operator that does not take the dtype are dropped by the caller.
Cases elementwise_cases(DType dtype);
Cases movement_cases(DType dtype);
Cases resampling_cases(DType dtype);
Cases fill_cases(DType dtype);
Cases reduction_cases(DType dtype);
Cases row_cases(DType dtype);
Cases window_cases(DType dtype);
Cases contraction_cases(DType dtype);
Cases attention_cases(DType dtype);
Cases order_cases(DType dtype);

}  // namespace kiln::tool::conformance
