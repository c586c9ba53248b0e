// Python's numbers, lists and dtypes as Kiln's.
#pragma once

#include <dlpack/dlpack.h>
#include <kiln/operand.h>
#include <nanobind/nanobind.h>

namespace kiln::python {

namespace nb = nanobind;

/// Raises a TypeError.
[[noreturn]] void refuse(const char* wanted, nb::handle given);

Scalar scalar_of(nb::handle given, const char* wanted);

/// A call's keywords. One that is None counts as absent.
struct Keywords {
  explicit Keywords(const nb::kwargs& given);

  nb::handle out;
  nb::handle like;
  Attributes attributes;
};

DLDataType dlpack_type_of(DType dtype);

}  // namespace kiln::python
