// The opaque operators: those that fuse with nothing, and have kernels of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "runtime/ir/attention.h"
#include "runtime/ir/functor.h"

namespace kiln {

struct Definition;

/// A reduction of each window. The outputs are the values, and then any positions.
struct Pooling {
  /// As kiln::Pooled in the window family's templates. Only the backward pass takes `every_tap`,
  /// for which the channel axis has an element for each tap of each channel.
  enum class What { largest, largest_and_position, mean, padded_mean, every_tap };

  struct Axis {
    std::int64_t taps = 1;
    std::int64_t step = 1;
    std::int64_t dilation = 1;
    std::int64_t pad = 0;
    /// What a step along it adds to a position. 0 for the batch and the channels.
    std::int64_t numbering = 0;
  };

  What what;
  /// One for each of the image's.
  std::vector<Axis> axes;
  std::size_t channel_axis = 1;
};

/// From a value for each window, and the positions if it has those, to the image.
struct PoolingBackward {
  Pooling forward;
};

/// Running sums along the middle axis of three.
struct RunningSums {};

/// The runs of equal elements in a vector. The outputs are how many there are, then their values,
/// and then their lengths if those are wanted.
struct EqualRuns {
  /// Whether zeros follow the last run.
  bool pad = false;
};

/// Sorts each row of a matrix.
struct Sorting {
  bool descending = false;
  /// What is wanted. The outputs are in this order.
  bool keys = true;
  bool positions = false;
  /// For unsigned keys that are known to need fewer bits than they have; else 0.
  std::int64_t bits = 0;
};

/// The keys that a stable sort would put first in each row of a matrix, and then their positions.
/// The outputs' shape says how many.
struct Selection {
  /// How many it can take from a row, and how many of those it can sort in any target's shared
  /// memory.
  static constexpr std::int64_t most = 1 << 26;
  static std::int64_t most_sorted(DType key) { return size_of(key) == 8 ? 1024 : 2048; }

  bool largest = true;
  /// Otherwise they keep the order that they had.
  bool sorted = true;
};

/// The inputs are the boxes, best first, and then the number by which to report each, if that is
/// not its place. The outputs are how many are kept, and then which.
struct Suppression {
  /// A bit for each box must fit in a block's shared memory.
  static constexpr std::int64_t most_boxes = 1 << 18;

  double threshold;
  bool plus_one;
};

/// Adds up the rows that have one index, in each matrix of a batch. The inputs are that batch, the
/// sorted indices, the place that each came from, and where each row of the result starts among
/// them.
struct SegmentSums {};

/// A matrix with some of its rows replaced. The inputs are the matrix, the sorted indices, and a
/// row for each.
struct RowReplacement {};

/// A user's operator. The inputs and outputs are those of its definition that have elements.
struct UserCall {
  std::shared_ptr<const Definition> definition;
  /// Of its slots, but for those of its tunable parameters.
  std::vector<std::int64_t> values;
  /// Of its names for dtypes.
  std::vector<DType> types;
  /// Of its attributes. They are arguments, and no part of the problem.
  std::vector<Number> numbers;
};

using OpaqueCall =
    std::variant<Pooling, PoolingBackward, RunningSums, EqualRuns, Sorting, Selection, Suppression,
                 SegmentSums, RowReplacement, Attention, AttentionBackward, UserCall>;

/// The call's numbers that its kernels take as arguments. They are no part of its problem.
template <class Call>
auto numbers_in(Call& call) {
  using Numbers = decltype(std::span(std::get<UserCall>(call).numbers));
  if (auto* user = std::get_if<UserCall>(&call)) return Numbers(user->numbers);
  if (auto* attention = std::get_if<Attention>(&call)) return Numbers(attention->scores.numbers);
  if (auto* pass = std::get_if<AttentionBackward>(&call)) return Numbers(pass->scores.numbers);
  return Numbers();
}

}  // namespace kiln
