#pragma once

#include <dlpack/dlpack.h>
#include <kiln/runtime.h>

#include <array>
#include <memory>

namespace kiln::python {

/// A Runtime, as Python's objects share it. The GIL guards it.
class Context {
 public:
  static std::shared_ptr<Context> open(const Options& options);
  /// The shared one of a device.
  static const std::shared_ptr<Context>& usual(DLDevice device);
  static void forget_usual();

  explicit Context(const Options& options) : runtime(options) {}

  /// A tensor over memory that the caller keeps alive.
  const Tensor& view_of(const DLTensor& described);

  const Runtime runtime;

 private:
  struct Seen {
    DLDevice device{};
    DLDataType dtype{};
    /// As they were given, since the tensor's are normalised.
    Dims strides;
    Tensor tensor;
  };

  /// By address. A loop meets the same few addresses again and again, and a new handle for each
  /// would cost more than the rest of the call.
  std::array<Seen, 256> seen_;
};

}  // namespace kiln::python
