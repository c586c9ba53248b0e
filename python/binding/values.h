// Python's numbers, lists and dtypes as Kiln's.
#pragma once

#include <dlpack/dlpack.h>
#include <kiln/operand.h>
#include <nanobind/nanobind.h>

#include <memory>
#include <string>

namespace kiln::python {

namespace nb = nanobind;

/// Stands for one graph, and may outlive it.
using GraphIdentity = std::shared_ptr<const void>;

/// Python's Length. Its marker would mean another length, or nothing, outside its graph.
struct GraphLength {
  GraphIdentity graph;
  std::string name;
  std::int64_t marker;
};

/// Raises a TypeError.
[[noreturn]] void refuse(const char* wanted, nb::handle given);

Scalar scalar_of(nb::handle given, const char* wanted);

/// What an object such as a NumPy scalar or a `ctypes` value shows through the buffer protocol.
class HostBytes {
 public:
  explicit HostBytes(nb::handle given);
  HostBytes(const HostBytes&) = delete;
  HostBytes& operator=(const HostBytes&) = delete;
  ~HostBytes() { PyBuffer_Release(&view_); }

  std::size_t size() const { return static_cast<std::size_t>(view_.len); }
  /// In row-major order.
  void copy_to(void* bytes) const;

 private:
  Py_buffer view_{};
};

/// A list of integers, among which the lengths of `graph` may stand.
Dims dims_of(nb::handle given, const GraphIdentity& graph);
Lengths lengths_from(const nb::kwargs& given);
/// Of "float16", numpy.float16, numpy.dtype("float16") or torch.float16.
std::string dtype_name(nb::handle dtype);

/// A call's keywords. One that is None counts as absent.
struct Keywords {
  explicit Keywords(const nb::kwargs& given, const GraphIdentity& graph = {});

  nb::handle out;
  nb::handle like;
  Attributes attributes;
};

DLDataType dlpack_type_of(DType dtype);

}  // namespace kiln::python
