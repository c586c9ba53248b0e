// What is known of a formula's values before any launch.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "runtime/passes/attention/formula.h"

namespace kiln::passes::scores {

/// Both ends are included.
struct Interval {
  double least = -HUGE_VAL;
  double most = HUGE_VAL;

  /// The whole numbers that a dtype has with no gaps between them.
  static Interval exact_in(DType dtype);
  bool fits(DType dtype) const;
};

/// A whole number: `first`, plus each coordinate times its step, plus some offsets.
struct Affine {
  /// An integer that only a launch knows, and that depends on no coordinate but the batch.
  struct Offset {
    std::size_t use;
    bool is_subtracted = false;
  };

  std::int64_t first = 0;
  std::array<std::int64_t, coordinates.size()> steps{};
  std::vector<Offset> offsets{};

  Affine operator+(const Affine& other) const;
  Affine operator-() const;
};

struct Facts {
  bool needs_product = false;
  /// Those along which it may vary.
  Axes axes = 0;
  std::optional<double> constant{};
  /// A float has one only if it is affine.
  Interval range{};
  std::optional<Affine> affine{};
  /// Whether its functor gives the same in int32.
  bool suits_int32 = false;

  /// Whether the coordinates alone give it. It then fits int32.
  bool is_position() const { return affine && affine->offsets.empty(); }
};

/// For each use.
std::vector<Facts> find_facts(const ir::Graph& graph, const Formula& formula, const Space& space);

/// Those of the same value in another dtype.
Facts converted(Facts facts, DType from, DType to);

/// Nothing if the conversion would change it.
std::optional<double> converted(double constant, DType to);

/// The value of a number that no launch supplies, seen through views and conversions.
std::optional<double> constant_of(const ir::Graph& graph, ir::Value value);

}  // namespace kiln::passes::scores
