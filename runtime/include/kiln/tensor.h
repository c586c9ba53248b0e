#pragma once

#include <kiln/dtype.h>
#include <kiln/export.h>
#include <kiln/handle.h>
#include <kiln/stream.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

struct DLManagedTensor;

namespace kiln {

namespace detail {
struct TensorState;
}

/// A shape, a set of strides or a list of axes.
using Dims = std::vector<std::int64_t>;

/// All that a kernel's choice depends on, of one tensor.
struct TensorSpec {
  DType dtype = DType::float32;
  Dims shape{};
  /// In elements; any sign. Empty means row-major.
  Dims strides{};
  /// The tensor's lowest address is a multiple of this many bytes. More than 16 gains nothing.
  std::size_t align = 16;

  bool operator==(const TensorSpec&) const = default;
};

/// A strided view of device memory, which it keeps alive.
class KILN_API Tensor : public detail::Handle<detail::TensorState> {
 public:
  /// With its strides filled in.
  const TensorSpec& spec() const;
  DType dtype() const { return spec().dtype; }
  const Dims& shape() const { return spec().shape; }
  const Dims& strides() const { return spec().strides; }
  /// The number of elements.
  std::int64_t size() const;
  /// The device address of the element whose indices are all 0.
  void* data() const;

  /// Another view of the same memory, starting `offset` elements from data(). It must stay
  /// between this tensor's lowest and highest addresses.
  Tensor view(Dims shape, Dims strides = {}, std::int64_t offset = 0) const;

  /// Copy the elements, in row-major order, to or from the host. They wait for `stream`, which
  /// defaults to the one that the tensor was made on.
  void read(std::span<std::byte> elements, const Stream& stream = {}) const;
  void write(std::span<const std::byte> elements, const Stream& stream = {}) const;

  /// The elements in row-major order. `T` must be the tensor's dtype.
  template <class T>
  std::vector<T> to_vector(const Stream& stream = {}) const {
    require(dtype_of<T>());
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(static_cast<std::size_t>(size()));
    read(std::as_writable_bytes(std::span(values)), stream);
    if constexpr (std::is_same_v<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }

  /// Shares the memory with another library, which calls the result's deleter when it is done. If
  /// it does so while its work on another stream is only queued, keep a handle until that has run.
  DLManagedTensor* to_dlpack() const;

 private:
  void require(DType dtype) const;
};

}  // namespace kiln
