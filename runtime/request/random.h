// A request's `random` tensors. They are made on the CPU, so they cost no kernel and are the same
// on every device.
#pragma once

#include <kiln/dtype.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/request/json.h"

namespace kiln::request {

class Random {
 public:
  /// From `{"seed": 1, "low": 0, "high": 10}`.
  Random(const Field& settings, DType dtype);

  /// Writes the elements from number `first` on.
  void fill(std::span<std::byte> elements, std::uint64_t first) const;

 private:
  std::uint64_t element(std::uint64_t index) const;

  DType dtype_;
  std::uint64_t seed_ = 0;
  /// Floats are standard normal unless they have bounds.
  bool bounded_ = true;
  Scalar low_ = 0;
  Scalar high_ = 1;
};

}  // namespace kiln::request
