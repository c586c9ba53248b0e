// A CuPy array's address and stream, read directly. DLPack would cost more than a launch.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

namespace kiln::python {

namespace nb = nanobind;

class CuPy {
 public:
  /// Null unless the array is one of its own. A subclass may answer DLPack differently.
  static const CuPy* of(nb::handle array);

  /// Empty unless this is one of its own arrays, on the GPU of that number.
  std::optional<void*> address_on(int gpu, nb::handle array) const;
  /// The one that this thread is using.
  void* stream_on(int gpu) const;

 private:
  explicit CuPy(nb::handle cupy);

  nb::object array_type_;
  nb::object current_stream_;
  /// Attributes' names.
  nb::object data_, device_id_, ptr_;
};

}  // namespace kiln::python
