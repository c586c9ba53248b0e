// A resized input, or the gradient of one that was resized or padded, with the interface of view.h.
//
// Each such axis wraps those that are interpolated before it. Its `read` gives a pack of one line,
// from `data` that the axes around it have moved by `offset`. The sums are
// in the order of the taps, however a pack is loaded.
#pragma once

#include <kiln/convert.h>
#include <kiln/pack.h>
#include <kiln/stencils.h>

namespace kiln {

/// The axes that keep their extents. Any pack that is read here is adjacent.
template <bool Aligned, class Layout>
struct KeptAxes {
  Layout layout;

  template <int Width, class T, class Index>
  KILN_DEVICE Pack<T, Width> read(const T* data, Index line, Index column, Index offset) const {
    const T* address = data + (layout(line, column) + offset);
    return load < Width, Aligned || Width == 1 > (address);
  }
};

/// Adds `weight` times each of `terms` to the `sums`.
template <class Real, class T, int Width>
KILN_DEVICE void add_weighted(Pack<Real, Width>& sums, Real weight, const Pack<T, Width>& terms,
                              bool counts = true) {
  KILN_UNROLL
  for (int i = 0; i < Width; ++i) {
    const Real sum = math::fma(weight, convert<Real>(terms.values[i]), sums.values[i]);
    sums.values[i] = counts ? sum : sums.values[i];
  }
}

/// How an axis's coordinate changes along a pack.
struct Steady {};
struct Varying {};
/// It counts up from a multiple of the pack's width, in memory that is adjacent, and there are
/// `Outputs` for each `Inputs`. So the compiler knows which input each tap is, and loads it once.
template <int Inputs, int Outputs>
struct Periodic {};

template <class Along, class Real, class Index, class Rule, class Coordinates, class Inner>
struct ResampledAxis {
  Rule rule;
  Coordinates coordinates;
  Index stride;
  Inner inner;

  template <int Width, class T>
  KILN_DEVICE auto read(const T* data, Index line, Index column, Index offset) const {
    if constexpr (Width == 1) {
      return read_as<1>(Steady{}, data, line, column, offset);
    } else {
      return read_as<Width>(Along{}, data, line, column, offset);
    }
  }

 private:
  template <int Width, class T>
  KILN_DEVICE auto read_as(Steady /*along*/, const T* data, Index line, Index column,
                           Index offset) const {
    const Index at = coordinates(line, column);
    const auto tap = [&](Index index) KILN_INLINE {
      return inner.template read<Width>(data, line, column, offset + index * stride);
    };
    if constexpr (Rule::blends) {
      Pack<Real, Width> sums{};
      rule.each_tap(at, [&](Index index, Real weight, bool counts)
                            KILN_INLINE { add_weighted(sums, weight, tap(index), counts); });
      return sums;
    } else {
      return tap(rule.stencil(at).first);
    }
  }

  template <int Width, class T>
  KILN_DEVICE auto read_as(Varying /*along*/, const T* data, Index line, Index column,
                           Index offset) const {
    return make_pack<Width>(
        [&](int i) KILN_INLINE { return read<1>(data, line, column + i, offset).values[0]; });
  }

  template <int Width, int Inputs, int Outputs, class T>
  KILN_DEVICE auto read_as(Periodic<Inputs, Outputs> /*along*/, const T* data, Index line,
                           Index column, Index offset) const {
    // The inputs under the pack come in one load, and those beside them one at a time.
    constexpr int under = Width * Inputs / Outputs;
    const Index at = coordinates(line, column);
    const Index origin = at / Outputs * Inputs;
    const auto body = inner.template read<under>(data, line, column, offset + origin);
    const auto input = [&](int i) KILN_INLINE {
      if (i >= 0 && i < under) return make_pack<1>([&](int) { return body.values[i]; });
      return inner.template read<1>(data, line, column, offset + rule.fold(origin + i));
    };
    return make_pack<Width>([&](int i) KILN_INLINE {
      if constexpr (Rule::blends) {
        const int first = ((2 * i + 1) * Inputs + Outputs) / (2 * Outputs) - Rule::lead;
        // The weights repeat, but for those of a linear stencil that starts before the first input.
        const auto stencil =
            rule.stencil(Rule::taps == 2 && first < 0 ? at + i : Outputs + i % Outputs);
        Pack<Real, 1> sum{};
        KILN_UNROLL
        for (int tap = 0; tap < Rule::taps; ++tap)
          add_weighted(sum, stencil.weights[tap], input(first + tap));
        return sum.values[0];
      } else {
        return body.values[i * Inputs / Outputs];
      }
    });
  }
};

/// No pack spans two lines.
template <class T, class Index, class Axes>
struct Resampled {
  const T* data;
  Extent<Index> length;
  Axes axes;

  KILN_DEVICE auto operator[](Index flat) const { return open<1>(flat).values[0]; }

  template <int Width>
  KILN_DEVICE auto open(Index flat) const {
    const Index line = length.divide(flat);
    return axes.template read<Width>(data, line, flat - line * length.size, Index{0});
  }
};

}  // namespace kiln
