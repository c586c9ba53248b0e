#pragma once

#include <dlpack/dlpack.h>
#include <kiln/runtime.h>

#include <array>
#include <memory>
#include <optional>

#include "interpreter.h"

namespace kiln::python {

/// A Runtime, as Python's objects share it. The GIL guards it.
class Context {
 public:
  /// The shared one of a device.
  static std::shared_ptr<Context> usual(DLDevice device);
  static void forget_usual();
  /// The `kiln` command for a Runtime that is told of no other. A path's bytes.
  static void set_installed_command(const nb::bytes& path);

  explicit Context(Options options, nb::object on_log = {});
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Runtime& runtime() const { return *runtime_; }
  bool on_host() const { return on_host_; }
  /// The device's number among its vendor's.
  int ordinal() const { return ordinal_; }

  /// A library's stream, by the driver's handle.
  const Stream& stream_of(void* native);

  /// A tensor over memory that the caller keeps alive.
  const Tensor& view_of(const DLTensor& described);

 private:
  struct Seen {
    DLDevice device{};
    DLDataType dtype{};
    /// As they were given, since the tensor's are normalised.
    Dims strides;
    Tensor tensor;
  };

  nb::object on_log_;
  std::optional<Runtime> runtime_;
  bool on_host_;
  int ordinal_ = 0;
  /// The last that was asked for, which is nearly always the next.
  Stream stream_;
  /// By address. A loop meets the same few addresses again and again, and a new handle for each
  /// would cost more than the rest of the call.
  std::array<Seen, 256> seen_;
};

}  // namespace kiln::python
