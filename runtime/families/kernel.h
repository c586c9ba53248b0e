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

/// One of an elementwise expression's inputs.
struct Load {
  enum class Kind {
    plain,     ///< One view.
    gathered,  ///< A view, and one of the indices that move it by `stride`, along an axis of
               ///< `ends[0]`.
    joined,    ///< A view whose offsets are positions, then pieces, each but the last with its end.
  };

  std::vector<View> views;
  Kind kind = Kind::plain;
  Dims ends{};
  std::int64_t stride = 0;

  /// One that has the load's dtype.
  const View& view() const { return kind == Kind::joined ? views[1] : views[0]; }
  bool operator==(const Load&) const = default;
};

/// The memory for what passes between a plan's kernels.
class Workspace {
 public:
  explicit Workspace(std::size_t buffer) : buffer_(buffer) {}

  /// Row-major.
  View allocate(DType dtype, const Dims& shape);
  std::size_t bytes() const { return static_cast<std::size_t>(bytes_); }

 private:
  std::size_t buffer_;
  std::int64_t bytes_ = 0;
};

/// Stands for the stream's Fault, as the number of a buffer.
constexpr std::size_t fault_buffer = SIZE_MAX;
/// For a view whose offsets are not in any memory.
constexpr std::size_t no_buffer = SIZE_MAX - 1;

/// It keeps grid x block below 2^32, as HIP needs.
Geometry linear_geometry(std::int64_t blocks, std::int64_t threads);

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
