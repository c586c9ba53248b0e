#include "pytorch.h"

#include <kiln/error.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>
#include <span>

#include "interpreter.h"

namespace kiln::python {
namespace {

nb::object tuple_of(const Dims& dims) {
  nb::object tuple = nb::steal(PyTuple_New(std::ssize(dims)));
  for (std::size_t i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, PyLong_FromLongLong(dims[i]));
  return tuple;
}

}  // namespace

PyTorch::PyTorch(nb::handle torch)
    : torch_(nb::borrow(torch)),
      tensor_type_(torch.attr("Tensor")),
      is_jit_tracing_(nb::getattr(torch.attr("_C"), "_is_tracing", nb::none())),
      count_dispatch_modes_(torch.attr("_C").attr("_len_torch_dispatch_stack")),
      has_function_mode_(torch.attr("_C").attr("_is_torch_function_mode_enabled")),
      disable_function_modes_(torch.attr("_C").attr("DisableTorchFunction")),
      numel_(tensor_type_.attr("numel")),
      is_neg_(tensor_type_.attr("is_neg")),
      storage_offset_(tensor_type_.attr("storage_offset")),
      increment_version_(torch.attr("autograd").attr("graph").attr("increment_version")) {
  const nb::object guards = imported(nb::str("torch._C._dynamo.guards"));
  make_on_host_ = nb::getattr(guards, "_empty_strided_cpu", nb::none());
  make_on_gpu_ = nb::getattr(guards, "_empty_strided_cuda", nb::none());
}

PyTorch* PyTorch::of(nb::handle array) {
  static const nb::handle name = PyUnicode_InternFromString("torch");
  static PyTorch* found = nullptr;  // Never destroyed, since Python is gone by then.
  if (found != nullptr) {
    auto* type = reinterpret_cast<PyTypeObject*>(found->tensor_type_.ptr());
    return PyObject_TypeCheck(array.ptr(), type) != 0 ? found : nullptr;
  }
  // Another thread may be halfway through importing it, but then there are no tensors yet.
  const nb::object torch = imported(name);
  if (torch.is_none()) return nullptr;
  const nb::object type = nb::getattr(torch, "Tensor", nb::none());
  if (!PyType_Check(type.ptr()) || !nb::isinstance(array, type)) return nullptr;
  return found = new PyTorch(torch);
}

const char* PyTorch::tracer() const {
  if (!is_jit_tracing_.is_none() && is_jit_tracing_().ptr() == Py_True) {
    // An autograd.Function is traced as a call of its Python. It shows by turning this mode off.
    const nb::object core = torch_.attr("_C");
    const bool is_in_function = !nb::cast<bool>(core.attr("_is_fwd_grad_enabled")()) &&
                                !nb::cast<bool>(core.attr("is_inference_mode_enabled")());
    if (!is_in_function) return "torch.jit.trace";
  }
  if (nb::cast<int>(count_dispatch_modes_()) == 0) return nullptr;
  const nb::object fx = imported(nb::str("torch.fx.experimental.proxy_tensor"));
  return fx.is_none() || fx.attr("get_innermost_proxy_mode")().is_none() ? nullptr : "make_fx";
}

void PyTorch::refuse_tracing(nb::handle tensor, bool has_mode) const {
  // Two quicker questions first: make_fx has a function mode, and torch.jit.trace's sizes are
  // tensors.
  if (!has_mode && PyLong_Check(numel_(tensor).ptr())) return;
  const char* name = tracer();
  if (name == nullptr) return;
  throw Error(ErrorKind::invalid_argument,
              std::string(name) +
                  " cannot record a call of Kiln, and would keep the example's result as a "
                  "constant; make the call inside a torch.library.custom_op");
}

bool PyTorch::is_negated(nb::handle tensor, bool has_mode) const {
  if (!has_mode) return is_neg_(tensor).ptr() == Py_True;
  // A mode, such as torch.set_default_device's, would run its Python for this question.
  const nb::object without_modes = disable_function_modes_();
  without_modes.attr("__enter__")();
  const bool negated = is_neg_(tensor).ptr() == Py_True;
  without_modes.attr("__exit__")();
  return negated;
}

void PyTorch::require_memory(nb::handle tensor, const DLTensor& seen) const {
  const std::uint64_t address = reinterpret_cast<std::uintptr_t>(seen.data) + seen.byte_offset;
  // No offset is this large, and most real addresses are, which saves asking.
  constexpr std::uint64_t past_any_offset = std::uint64_t{1} << 45;
  if (address >= past_any_offset ||
      address != nb::cast<std::uint64_t>(storage_offset_(tensor)) * (seen.dtype.bits / 8) ||
      std::ranges::count(std::span(seen.shape, seen.ndim), 0) > 0)
    return;
  throw Error(ErrorKind::invalid_argument,
              std::string("a ") + nb::inst_name(tensor).c_str() +
                  " has no memory: it is fake, a wrapper of other tensors, or a zero tensor, or "
                  "its storage has been freed");
}

void PyTorch::note_write(nb::handle tensor) const { increment_version_(tensor); }

nb::object PyTorch::make(const TensorSpec& spec, bool on_host) {
  const nb::object& function = on_host ? make_on_host_ : make_on_gpu_;
  if (function.is_none()) return {};
  nb::object& dtype = dtypes_.at(static_cast<std::size_t>(spec.dtype));
  if (!dtype) dtype = torch_.attr(nb::cast(name_of(spec.dtype)));
  return function(tuple_of(spec.shape), tuple_of(spec.strides), dtype);
}

}  // namespace kiln::python
