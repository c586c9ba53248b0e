// How the elements along one axis of a padded or resized tensor are made from the original's.
#pragma once

#include <cstdint>
#include <string>

namespace kiln {

struct Sampling {
  /// The first three pad, and the others resize.
  enum class Mode { constant, reflect, edge, nearest, linear, cubic };

  Mode mode;
  /// The axis's extent before and after.
  std::int64_t inputs;
  std::int64_t outputs;
  /// The padding at the start. If it is negative, that much is cut off.
  std::int64_t before = 0;
  bool align_corners = false;
  /// Whether it runs backwards, as a gradient does: each input then sums the outputs that it has a
  /// weight in.
  bool adjoint = false;

  bool pads() const { return mode <= Mode::edge; }
  /// The adjacent inputs that make one output.
  std::int64_t taps() const { return mode == Mode::cubic ? 4 : mode == Mode::linear ? 2 : 1; }
  /// How many elements it reads for one that it makes, away from the edges.
  std::int64_t usual_reads() const {
    return adjoint && !pads() ? (taps() * outputs + inputs - 1) / inputs : taps();
  }
  /// Whether it does arithmetic, or only moves elements.
  bool blends() const { return adjoint || taps() > 1; }
  /// The extents of what is read, and of what is made.
  std::int64_t from() const { return adjoint ? outputs : inputs; }
  std::int64_t to() const { return adjoint ? inputs : outputs; }

  bool operator==(const Sampling&) const = default;
};

/// As in `linear 32 to 64`.
std::string to_string(const Sampling& sampling);

}  // namespace kiln
