// What goes into a planner, and what comes out.
#pragma once

#include <kiln/module.h>
#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/core/geometry.h"
#include "runtime/core/target.h"
#include "runtime/families/expression.h"

namespace kiln {

/// Elements of a buffer, laid over a kernel's iteration space.
struct View {
  DType dtype = DType::float32;
  /// A launch's buffers are its inputs, then its outputs, then its workspace.
  std::size_t buffer = 0;
  /// Of the buffer's lowest address.
  std::size_t align = 1;
  /// In elements, from that address.
  std::int64_t offset = 0;
  Dims strides{};
  bool operator==(const View&) const = default;
};

/// What a planner knows besides its problem.
struct Planning {
  Target target;
  /// Whether extents and strides go into the source, or into the arguments.
  bool exact = true;
};

/// One launch, with gaps for the caller's addresses and numbers.
struct Kernel {
  struct AddressGap {
    std::size_t word;
    std::size_t buffer;
    std::int64_t byte_offset;
  };
  struct NumberGap {
    std::size_t word;
    Number number;
  };

  Source source;
  Geometry geometry;
  std::vector<std::uint64_t> words;
  std::vector<AddressGap> addresses;
  std::vector<NumberGap> numbers;
};

}  // namespace kiln
