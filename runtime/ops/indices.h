// Index notation, so that a contraction reads as its formula.
#pragma once

#include <map>
#include <optional>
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
  /// For a second factor: see ir::Contract::ragged_b.
  bool ragged = false;
};

class Indices {
 public:
  /// The call has the attributes that product_attributes() describes.
  explicit Indices(const Call& call);

  /// One that runs from 0 up to `extent`.
  Index add(std::int64_t extent);
  IndexList add(const Dims& extents);

  /// The sums of a * b over the indices `summed`, for each value of the `kept`, in row-major order
  /// under `shape`. The factors are promoted. The sums have the result's dtype, unless they are
  /// `unrounded`, or that is of another kind or width than their accumulator: then the caller
  /// converts them. Put last in each list the indices along which memory is likely to be
  /// contiguous.
  Expr sum(const Element& a, const Element& b, const IndexList& kept, const IndexList& summed,
           const Dims& shape, bool unrounded = false) const;

 private:
  bool tf32_;
  std::optional<DType> result_;
  Dims extents_;
};

/// The `own` attributes of a contraction, then `tf32` and `dtype`.
std::vector<AttributeRule> product_attributes(std::vector<AttributeRule> own);

/// The dtype of a contraction's result, where that is not the one that its arguments promote to:
/// the attribute, or bfloat16 for float8 factors.
std::optional<DType> own_result_type(const Call& call);

/// An argument of a contraction, in the dtype that all the call's arguments promote to. With an
/// own_result_type(), only the two factors count, and a bias is not to be asked for.
Expr promoted_input(Call& call, std::size_t argument);

}  // namespace kiln::ops
