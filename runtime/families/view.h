#pragma once

#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>

namespace kiln {

/// Stands for the stream's Fault, as the number of a buffer.
constexpr std::size_t fault_buffer = SIZE_MAX;
/// For an iota: a view that is in no memory, and whose elements are its offsets.
constexpr std::size_t no_buffer = SIZE_MAX - 1;
/// For the sums of a contraction, as its epilogue reads them.
constexpr std::size_t product_buffer = SIZE_MAX - 2;
/// For what a prologue leaves at the start of its kernel's dynamic shared memory.
constexpr std::size_t shared_buffer = SIZE_MAX - 3;

/// Elements of a buffer, laid over a kernel's iteration space.
struct View {
  DType dtype = DType::float32;
  /// A launch's buffers are its inputs, then its outputs, then its temporaries.
  std::size_t buffer = 0;
  /// Of the buffer's lowest address.
  std::size_t align = 1;
  /// In elements, from that address.
  std::int64_t offset = 0;
  Dims strides{};
  /// What an iota's offsets are divided by: a power of two.
  std::int64_t group = 1;

  bool is_iota() const { return buffer == no_buffer; }
  bool operator==(const View&) const = default;
};

}  // namespace kiln
