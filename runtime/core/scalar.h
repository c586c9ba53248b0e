// Numbers on the host, to and from the bits of any dtype.
#pragma once

#include <kiln/operand.h>

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/core/dtype.h"

namespace kiln {

Kind kind_of(const Scalar& number);
/// What a number is when no tensor decides: bool, int64 or float32.
DType default_dtype(Kind kind);

double to_double(const Scalar& number);
std::string to_string(const Scalar& number);

/// The number as an integer, if it is one or is a float that can only have meant one.
std::optional<Scalar> as_integer(const Scalar& number);

/// Whether an integer or bool dtype holds the number unchanged. Float dtypes take any number.
bool fits(const Scalar& number, DType dtype);
Scalar lowest(DType dtype);
Scalar highest(DType dtype);

/// One element, in the low bytes. Floats round to nearest, and integers wrap. A float8 saturates,
/// but unlike a cast this keeps an infinity where the dtype has one.
std::uint64_t encode(const Scalar& number, DType dtype);
/// The same, but refuses a number that does not fit.
std::uint64_t encode_checked(const Scalar& number, DType dtype);
Scalar decode(std::uint64_t bits, DType dtype);

}  // namespace kiln
