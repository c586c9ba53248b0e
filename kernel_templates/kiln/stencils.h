// Which inputs make each output along an axis that is resized, and the same the other way round.
//
// A forward rule has `stencil(output)`, and `fold(index)` for the taps that are beyond an edge.
// Every rule has `each_tap(coordinate, visit)`, which calls `visit(index, weight, counts)`. The
// index is always inside, so that a tap that does not count may be loaded anyway, with no branch.
#pragma once

#include <kiln/lines.h>

namespace kiln {

/// The weights of adjacent inputs, from `first` on.
template <int Taps, class Real, class Index>
struct Stencil {
  Index first;
  Real weights[Taps];
};

template <class Rule, class Index, class Visit>
KILN_DEVICE void visit_stencil(const Rule& rule, Index output, const Visit& visit) {
  const auto stencil = rule.stencil(output);
  KILN_UNROLL
  for (int tap = 0; tap < Rule::taps; ++tap)
    visit(rule.fold(stencil.first + tap), stencil.weights[tap], true);
}

/// Nearest, linear or cubic interpolation. An output lies at `(step * output + origin) / unit - 1`
/// among the inputs. That is worked out in integers, so a weight is as good at the end of a long
/// axis as at its start.
template <int Taps, class Real, class Index>
struct Interpolation {
  static constexpr int taps = Taps;
  static constexpr bool blends = Taps > 1;
  /// From the quotient above to the first tap.
  static constexpr int lead = Taps == 4 ? 2 : 1;

  Index inputs;
  Extent<Index> step;
  Index origin;
  Extent<Index> unit;

  KILN_DEVICE Stencil<Taps, Real, Index> stencil(Index output) const {
    const Index position = step.size * output + origin;
    const Index whole = unit.divide(position);
    const Index first = whole - lead;
    const Index rest = position - whole * unit.size;
    const Real per_unit = Real{1} / static_cast<Real>(unit.size);
    const Real t = static_cast<Real>(rest) * per_unit;
    const Real u = static_cast<Real>(unit.size - rest) * per_unit;
    if constexpr (Taps == 1) {
      return {first, {1}};
    } else if constexpr (Taps == 2) {
      return {first, {first < 0 ? 0 : u, first < 0 ? 1 : t}};
    } else {
      // Keys' kernel with a = -3/4, factored so that no weight is a difference of large terms.
      const Real dip = Real{-0.75} * t * u;
      const auto peak = [](Real near, Real far) {
        return far * math::fma(math::fma(Real{-1.25}, near, Real{1}), near, Real{1});
      };
      return {first, {dip * u, peak(t, u), peak(u, t), dip * t}};
    }
  }

  /// Before the first input, PyTorch's linear mode takes all of that and none of the second.
  KILN_DEVICE Index fold(Index index) const {
    if constexpr (Taps == 4) return clamp_index(index, inputs);
    return least(index < 0 ? -index : index, inputs - 1);
  }

  /// How many outputs have their first tap below this index.
  KILN_DEVICE Index outputs_before(Index index, Index outputs) const {
    const Index distance = (index + lead) * unit.size - origin;
    return distance <= 0 ? 0 : least(step.divide(distance + step.size - 1), outputs);
  }

  template <class Visit>
  KILN_DEVICE void each_tap(Index output, const Visit& visit) const {
    visit_stencil(*this, output, visit);
  }
};

/// The nearest mode as PyTorch has it, in float32. That now and then picks the input before the one
/// that exact arithmetic would.
template <class Index>
struct RoundedNearest {
  static constexpr int taps = 1;
  static constexpr bool blends = false;

  Index inputs;
  f32 scale;

  KILN_DEVICE RoundedNearest(Index inputs, Index outputs)
      : inputs(inputs), scale(static_cast<f32>(inputs) / static_cast<f32>(outputs)) {}

  KILN_DEVICE Stencil<1, f32, Index> stencil(Index output) const {
    return {least(static_cast<Index>(static_cast<f32>(output) * scale), inputs - 1), {1}};
  }

  KILN_DEVICE Index fold(Index index) const { return index; }

  KILN_DEVICE Index outputs_before(Index index, Index outputs) const {
    Index count = least(static_cast<Index>(static_cast<f32>(index) / scale), outputs);
    while (count > 0 && stencil(count - 1).first >= index) --count;
    while (count < outputs && stencil(count).first < index) ++count;
    return count;
  }

  template <class Visit>
  KILN_DEVICE void each_tap(Index output, const Visit& visit) const {
    visit_stencil(*this, output, visit);
  }
};

/// The adjoint of a forward rule: the outputs that an input has a weight in, in their order. There
/// are at most `Most` of them, unless that is 0.
template <int Most, class Forward, class Index>
struct ResizeAdjoint {
  static constexpr bool blends = true;

  Forward forward;
  Index outputs;

  template <class Visit>
  KILN_DEVICE void each_tap(Index input, const Visit& visit) const {
    const Index begin = forward.outputs_before(input - (Forward::taps - 1), outputs);
    const Index end = forward.outputs_before(input + 1, outputs);
    if constexpr (Most > 0) {
      KILN_UNROLL
      for (int i = 0; i < Most; ++i) {
        const Index output = least(begin + i, outputs - 1);
        visit(output, weight(input, output), begin + i < end);
      }
    } else {
      for (Index output = begin; output < end; ++output) visit(output, weight(input, output), true);
    }
  }

 private:
  /// At an edge, several taps may be one input.
  KILN_DEVICE auto weight(Index input, Index output) const {
    const auto stencil = forward.stencil(output);
    if constexpr (Forward::taps == 1) return stencil.weights[0];
    decltype(+stencil.weights[0]) sum = 0;
    KILN_UNROLL
    for (int tap = 0; tap < Forward::taps; ++tap) {
      if (forward.fold(stencil.first + tap) == input) sum += stencil.weights[tap];
    }
    return sum;
  }
};

/// The adjoint of padding that reflects, or that repeats the edge: an input's own place, and then
/// its copies.
template <bool Reflects, class Index>
struct PadAdjoint {
  static constexpr bool blends = true;

  Index inputs;
  Index outputs;
  Index before;

  template <class Visit>
  KILN_DEVICE void each_tap(Index input, const Visit& visit) const {
    const auto exists = [&](Index output) { return output >= 0 && output < outputs; };
    const Index own = before + input;
    const Index last = inputs - 1;
    visit(clamp_index(own, outputs), 1, exists(own));
    if constexpr (Reflects) {
      if (input > 0 && exists(before - input)) visit(before - input, 1, true);
      if (input < last && exists(own + 2 * (last - input)))
        visit(own + 2 * (last - input), 1, true);
    } else if (input == 0 || input == last) {
      const Index end = input == last ? outputs : least(own, outputs);
      KILN_KEEP_ROLLED
      for (Index output = input == 0 || own < 0 ? 0 : own; output < end; ++output) {
        if (output != own) visit(output, 1, true);
      }
    }
  }
};

}  // namespace kiln
