#include "cupy.h"

#include <cstdint>

#include "interpreter.h"

namespace kiln::python {
namespace {

void* pointer_of(nb::handle integer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(nb::cast<std::uintptr_t>(integer));
}

}  // namespace

CuPy::CuPy(nb::handle cupy)
    : array_type_(cupy.attr("ndarray")),
      current_stream_(cupy.attr("cuda").attr("get_current_stream")),
      data_(nb::steal(PyUnicode_InternFromString("data"))),
      device_id_(nb::steal(PyUnicode_InternFromString("device_id"))),
      ptr_(nb::steal(PyUnicode_InternFromString("ptr"))) {}

const CuPy* CuPy::of(nb::handle array) {
  static const nb::handle name = PyUnicode_InternFromString("cupy");
  static const CuPy* found = nullptr;  // Never destroyed, since Python is gone by then.
  if (found != nullptr) return array.type().is(found->array_type_) ? found : nullptr;
  const nb::object cupy = imported(name);
  if (cupy.is_none() || !array.type().is(nb::getattr(cupy, "ndarray", nb::none()))) return nullptr;
  return found = new CuPy(cupy);
}

std::optional<void*> CuPy::address_on(int gpu, nb::handle array) const {
  if (!array.type().is(array_type_)) return std::nullopt;
  const nb::object memory = nb::getattr(array, data_);
  if (nb::cast<int>(nb::getattr(memory, device_id_)) != gpu) return std::nullopt;
  return pointer_of(nb::getattr(memory, ptr_));
}

void* CuPy::stream_on(int gpu) const { return pointer_of(nb::getattr(current_stream_(gpu), ptr_)); }

}  // namespace kiln::python
