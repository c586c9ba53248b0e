#include "runtime/ir/functor.h"

#include <array>

#include "runtime/core/scalar.h"

namespace kiln {

std::uint64_t Number::encoded(const Scalar& value) const {
  return (wraps ? encode : encode_checked)(value, dtype);
}

Number number_of(const Scalar& scalar) {
  // In the order of Scalar::Value.
  constexpr std::array dtypes = {DType::boolean, DType::int64, DType::uint64, DType::float64};
  const DType dtype = dtypes.at(scalar.value().index());
  return {dtype, encode(scalar, dtype)};
}

}  // namespace kiln
