#pragma once

#include <kiln/tensor.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace kiln::tool {

inline bool is_float(DType dtype) { return dtype >= DType::float16; }

/// A copy of a tensor in host memory, read as doubles.
class Values {
 public:
  explicit Values(const Tensor& tensor);

  /// By row-major index.
  double operator[](std::int64_t index) const;
  std::int64_t size() const {
    return std::ssize(bytes_) / static_cast<std::int64_t>(size_of(dtype_));
  }
  DType dtype() const { return dtype_; }
  std::int64_t extent(std::size_t axis) const { return shape_.at(axis); }

  /// Whether an element is `expected`, but for rounding. `slack` is more absolute error to allow.
  bool holds(std::int64_t index, double expected, double slack) const;
  /// Throws unless the two could both be right answers, summed in different orders.
  void require_close_to(const Values& expected) const;

 private:
  template <class T>
  T load(std::int64_t index) const;

  DType dtype_;
  Dims shape_;
  std::vector<std::byte> bytes_;
};

}  // namespace kiln::tool
