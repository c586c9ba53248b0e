// What DLPack 1 adds to the header that distributions have: a versioned tensor, and a table of C
// functions by which a library's arrays can be read and made with no call into Python.
#pragma once

#include <dlpack/dlpack.h>
#include <nanobind/nanobind.h>

#include <cstdint>

namespace kiln::python {

struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;

  std::uint32_t major, minor;
  void* manager;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  DLTensor tensor;
};

/// Each function returns 0 for success. All but `allocate` set a Python exception on failure.
struct Exchange {
  using Report = void (*)(void* context, const char* kind, const char* message);

  std::uint32_t major, minor;
  const Exchange* older;
  int (*allocate)(DLTensor* prototype, VersionedTensor** made, void* context, Report report);
  int (*share)(PyObject* array, VersionedTensor** shared);
  int (*adopt)(VersionedTensor* tensor, PyObject** array);
  /// What it fills in holds until Python runs again. It may be null.
  int (*peek)(PyObject* array, DLTensor* seen);
  int (*current_stream)(int device_type, std::int32_t device_id, void** stream);
};

}  // namespace kiln::python
