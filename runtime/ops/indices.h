// Index notation, so that a contraction reads as its formula.
#pragma once

#include <map>
#include <vector>

#include "runtime/ops/operator.h"

namespace kiln::ops {

/// A linear function of some indices.
struct Index {
  Index(std::int64_t constant = 0) : first(constant) {}

  std::int64_t first;
  /// By the number that Indices gave each.
  std::map<std::size_t, std::int64_t> steps;
};

Index operator+(Index a, const Index& b);
Index operator*(Index a, std::int64_t factor);

using IndexList = std::vector<Index>;
IndexList operator|(IndexList a, const IndexList& b);

/// A tensor's element. Beyond its edges it is 0.
struct Element {
  Expr tensor;
  IndexList at;
};

class Indices {
 public:
  /// The call has the attribute that precision_attribute() describes.
  explicit Indices(const Call& call) : tf32_(call.flag("tf32")) {}

  /// One that runs from 0 up to `extent`.
  Index add(std::int64_t extent);
  IndexList add(const Dims& extents);

  /// The sums of a * b over the indices `summed`, for each value of the `kept`, in row-major order
  /// under `shape`. The factors are promoted, and so is the result unless it is `unrounded`. Put
  /// last in each list the indices along which memory is likely to be contiguous.
  Expr sum(const Element& a, const Element& b, const IndexList& kept, const IndexList& summed,
           const Dims& shape, bool unrounded = false) const;

 private:
  bool tf32_;
  Dims extents_;
};

AttributeRule precision_attribute();

/// An argument of a contraction, in the dtype that all the call's arguments promote to.
Expr promoted_input(Call& call, std::size_t argument);

}  // namespace kiln::ops
