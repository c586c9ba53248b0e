// What operators lower to: a few kinds of node. A node is plain data, and depends on its operands
// alone.
#pragma once

#include <kiln/tensor.h>

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/ir/functor.h"
#include "runtime/ir/opaque.h"
#include "runtime/ir/sampling.h"

namespace kiln::ir {

/// A node's place in its graph. Every node comes after its operands.
using Value = std::size_t;

/// One of the launch's input tensors.
struct Input {
  std::size_t index;
};

/// A tensor with no elements.
struct Empty {};

/// Integers that are in no memory: `first`, plus each index times its axis's step, all over
/// `group`.
struct Iota {
  Dims steps;
  std::int64_t first = 0;
  /// A power of two. Unless it is 1, no element may be negative.
  std::int64_t group = 1;
};

/// A functor of operands that have this node's shape, each converted to its type in `types`.
struct Apply {
  /// What the functor touches besides its own element. With `table`, the first operand is passed
  /// whole, as the address of its row-major elements. With `fault`, the stream's Fault follows the
  /// operands. Either way, it may be evaluated only where there is an element.
  enum class Touches { nothing, table, fault };

  Functor functor;
  std::vector<DType> types;
  Touches touches = Touches::nothing;
};

/// Converts to this node's dtype.
struct Cast {
  /// Whether a 16-bit float is always rounded, or only where the round pass says so.
  bool rounds = true;
};

/// The operand's elements, rearranged: a permutation, slice, reversal or broadcast.
struct Restride {
  /// A step along one of our axes is `step` along the operand's `axis`. Step 0 repeats.
  struct Axis {
    std::size_t axis = 0;
    std::int64_t step = 0;
  };
  std::vector<Axis> axes;
  /// The operand's index for our first element.
  Dims origin;
};

/// The operand's elements in row-major order, under this node's shape.
struct Reshape {};

/// Accumulates the first operand, converted to `type`, along some axes. They stay, with extent 1.
struct Reduce {
  Functor reducer;
  /// Rising, and none of extent 1.
  Dims axes;
  DType type;
  /// A reducer that makes the same of the second operand, which waits for no other reduction. It
  /// takes more arithmetic, and is for rows that would otherwise be read twice.
  std::optional<Functor> in_one_pass{};
};

/// The first operand's slices along an axis, at the second's indices.
struct Gather {
  std::size_t axis;
  /// Whether each index picks one element instead. The indices then have this node's shape, and so
  /// has the first operand, apart from the axis.
  bool by_element = false;
};

/// The first operand, with the elements of the second written over some of its own. Each goes to
/// its own index, moved along the axis by its shift in the third operand. No two go to one place.
struct Scatter {
  /// The shift of an element that is not to be written. Any other must keep it inside.
  static constexpr std::int64_t dropped = INT64_MIN;

  std::size_t axis;
};

/// The operand, padded or resized along some axes.
struct Resample {
  struct Axis {
    std::size_t axis;
    Sampling sampling;
  };
  /// Rising. They have one mode, and one direction.
  std::vector<Axis> axes;
  /// What constant padding is made of.
  Number fill{};
};

/// The operands end to end. There are at least two, and none is empty.
struct Concat {
  /// As many as one kernel reads. The simplify pass makes a tree of a longer one.
  static constexpr std::size_t most_pieces = 8;

  std::size_t axis;
};

/// Sums of products of the two operands' elements, in row-major order under this node's shape.
struct Contract {
  /// The extents of the indices: first the `kept` ones, then those that are summed over.
  Dims space{};
  std::size_t kept = 0;
  /// For each axis of each operand. Beyond its edges an operand is 0.
  std::array<std::vector<Iota>, 2> coordinates{};
  bool tf32 = false;
  /// Whether the products beyond the second operand's edges are left out instead, so that a NaN in
  /// the first does not meet them. A sum with none is 0.
  bool ragged_b = false;
};

/// An opaque operator. The node is its first output.
struct Opaque {
  OpaqueCall call;
  /// The dtype and shape of each.
  std::vector<TensorSpec> outputs;
};

/// Another output of the operand, which is an Opaque.
struct Output {
  std::size_t index;
};

/// The first operand, whose first axis has room for more than the data gives it, or for too little.
/// The second, an int64 of rank 0, is how long it is. No other node may read it.
struct DataLength {
  /// The operator's attribute that would fix the length.
  std::string attribute;
};

struct Node {
  DType dtype;
  Dims shape;
  std::variant<Input, Empty, Number, Iota, Apply, Cast, Restride, Reshape, Reduce, Gather, Scatter,
               Resample, Concat, Contract, Opaque, Output, DataLength>
      what;
  std::vector<Value> operands{};
  /// Which of the caller's operator calls it came from, if any.
  std::optional<std::size_t> call{};

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(what) || ...);
  }
  /// Null if it is of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&what);
  }

  bool is_view() const { return is<Restride, Reshape>(); }
  bool is_arithmetic() const { return is<Apply, Cast>(); }
};

}  // namespace kiln::ir
