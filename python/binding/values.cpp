#include "values.h"

#include <kiln/error.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace kiln::python {
namespace {

std::int64_t marker_in(const GraphIdentity& graph, nb::handle given) {
  if (!graph) refuse("an integer", given);
  const auto& length = nb::cast<const GraphLength&>(given);
  if (length.graph != graph)
    throw Error(ErrorKind::invalid_argument,
                "the length '" + length.name + "' belongs to another graph");
  return length.marker;
}

Attribute attribute_of(std::string_view name, nb::handle value, const GraphIdentity& graph) {
  if (name == "dtype") return dtype_name(value);
  if (nb::isinstance<nb::str>(value)) return nb::cast<std::string>(value);
  if (PySequence_Check(value.ptr()) != 0) return dims_of(value, graph);
  if (graph && nb::isinstance<GraphLength>(value)) return marker_in(graph, value);
  return scalar_of(value, "a number, a string or a list of integers");
}

}  // namespace

void refuse(const char* wanted, nb::handle given) {
  const std::string found =
      nb::isinstance<GraphLength>(given)
          ? "the length '" + nb::cast<const GraphLength&>(given).name +
                "', which stands only in its graph's shapes, strides and attributes"
          : nb::inst_name(given).c_str();
  throw nb::type_error(("expected " + std::string(wanted) + ", not " + found).c_str());
}

Dims dims_of(nb::handle given, const GraphIdentity& graph) {
  Dims list;
  if (nb::try_cast(given, list)) return list;
  constexpr const char* wanted = "a list of integers";
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr())) refuse(wanted, given);
  list.clear();
  for (const nb::handle item : given) {
    if (nb::isinstance<GraphLength>(item)) {
      list.push_back(marker_in(graph, item));
    } else if (!nb::try_cast(item, list.emplace_back())) {
      refuse(wanted, item);
    }
  }
  return list;
}

Lengths lengths_from(const nb::kwargs& given) {
  Lengths lengths;
  for (const auto [name, value] : given) {
    if (!nb::try_cast(value, lengths[nb::borrow<nb::str>(name).c_str()]))
      refuse("an integer", value);
  }
  return lengths;
}

std::string dtype_name(nb::handle dtype) {
  const std::string name = nb::str(nb::getattr(dtype, "__name__", dtype)).c_str();
  return name.substr(name.rfind('.') + 1);
}

Scalar scalar_of(nb::handle given, const char* wanted) {
  // NumPy's scalars give Python's own.
  const bool is_own = PyFloat_Check(given.ptr()) || PyLong_Check(given.ptr());
  const nb::object number =
      !is_own && nb::hasattr(given, "item") ? given.attr("item")() : nb::borrow(given);
  if (PyBool_Check(number.ptr())) return number.ptr() == Py_True;
  if (PyFloat_Check(number.ptr())) return PyFloat_AS_DOUBLE(number.ptr());
  if (!PyLong_Check(number.ptr())) refuse(wanted, number);
  if (std::int64_t value = 0; nb::try_cast(number, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return value;
  throw Error(ErrorKind::invalid_argument, "an integer does not fit in 64 bits");
}

HostBytes::HostBytes(nb::handle given) {
  if (PyObject_CheckBuffer(given.ptr()) == 0)
    refuse("bytes on the host, such as a NumPy array's", given);
  if (PyObject_GetBuffer(given.ptr(), &view_, PyBUF_FULL_RO) != 0) throw nb::python_error();
}

void HostBytes::copy_to(void* bytes) const {
  // Python 3.10 does not declare the view const.
  if (PyBuffer_ToContiguous(bytes, const_cast<Py_buffer*>(&view_), view_.len, 'C') != 0)
    throw nb::python_error();
}

Keywords::Keywords(const nb::kwargs& given, const GraphIdentity& graph) {
  for (const auto [key, value] : given) {
    const std::string_view name = nb::borrow<nb::str>(key).c_str();
    if (value.is_none()) continue;
    if (name == "out" || name == "like") {
      (name == "out" ? out : like) = value;
    } else {
      attributes.emplace(name, attribute_of(name, value, graph));
    }
  }
}

DLDataType dlpack_type_of(DType dtype) {
  // Named only from DLPack 0.8 and 1.1 on.
  constexpr std::uint8_t dlpack_bool = 6;
  constexpr std::uint8_t dlpack_float8_e4m3fn = 10;
  constexpr std::uint8_t dlpack_float8_e5m2 = 12;
  std::uint8_t code = dtype <= DType::int64 ? kDLInt : dtype <= DType::uint64 ? kDLUInt : kDLFloat;
  if (dtype == DType::bfloat16) code = kDLBfloat;
  if (dtype == DType::boolean) code = dlpack_bool;
  if (dtype == DType::float8_e4m3fn) code = dlpack_float8_e4m3fn;
  if (dtype == DType::float8_e5m2) code = dlpack_float8_e5m2;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

}  // namespace kiln::python
