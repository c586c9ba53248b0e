// What DLPack does not say about a PyTorch tensor, and a quicker way to make one.
#pragma once

#include <dlpack/dlpack.h>
#include <kiln/tensor.h>
#include <nanobind/nanobind.h>

#include <array>

namespace kiln::python {

namespace nb = nanobind;

/// Its functions, looked up once: a call from Python has only microseconds.
class PyTorch {
 public:
  /// Null unless the array is one of its tensors.
  static PyTorch* of(nb::handle array);

  /// Whether this thread has a TorchFunctionMode, which the next two need to know.
  bool has_mode() const { return has_function_mode_().ptr() == Py_True; }
  /// A tracer does not see Kiln's call, and would keep the example's result as a constant.
  void refuse_tracing(nb::handle tensor, bool has_mode) const;
  /// Whether the tensor's values are the negatives of those in its memory.
  bool is_negated(nb::handle tensor, bool has_mode) const;
  /// Refuses one that has no memory. Its address is its offset, and so need not be null.
  void require_memory(nb::handle tensor, const DLTensor& seen) const;
  /// Tells autograd that any values it saved from this tensor are gone.
  void note_write(nb::handle tensor) const;

  /// On the host or the current GPU, as torch.compile's own code allocates. That function is not
  /// public, so this is null where it is absent.
  nb::object make(const TensorSpec& spec, bool on_host);

 private:
  explicit PyTorch(nb::handle torch);
  /// The name of the one that is recording this thread's calls, or null.
  const char* tracer() const;

  nb::object torch_;
  nb::object tensor_type_;
  /// None where that tracer has been removed.
  nb::object is_jit_tracing_;
  nb::object count_dispatch_modes_;
  nb::object has_function_mode_;
  nb::object disable_function_modes_;
  nb::object numel_;
  nb::object is_neg_;
  nb::object storage_offset_;
  nb::object increment_version_;
  nb::object make_on_host_;
  nb::object make_on_gpu_;
  /// By DType, as they are met.
  std::array<nb::object, static_cast<std::size_t>(DType::float8_e5m2) + 1> dtypes_;
};

}  // namespace kiln::python
