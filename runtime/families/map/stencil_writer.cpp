#include "runtime/families/map/stencil_writer.h"

#include <bit>
#include <numeric>

#include "runtime/core/layout.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

using Mode = Sampling::Mode;

/// An adjoint with more taps than this has a loop over them.
constexpr std::int64_t most_unrolled_adjoint_taps = 8;

/// See Interpolation in kernel_templates/kiln/stencils.h.
struct Positions {
  std::int64_t step;
  std::int64_t origin;
  std::int64_t unit;
};

Positions positions_of(const Sampling& sampling) {
  const std::int64_t corner = sampling.align_corners ? 1 : 0;
  if (sampling.outputs == corner) return {1, 1, 1};  // The one output is the first input.
  const std::int64_t common = std::gcd(sampling.inputs - corner, sampling.outputs - corner);
  const std::int64_t inputs = (sampling.inputs - corner) / common;
  const std::int64_t outputs = (sampling.outputs - corner) / common;
  if (sampling.align_corners || sampling.mode == Mode::nearest) return {inputs, outputs, outputs};
  // The middles of the elements line up, which is half an element on from their starts.
  return {2 * inputs, inputs + outputs, 2 * outputs};
}

/// Whether the nearest mode takes PyTorch's arithmetic. A scale that is a power of two gives the
/// same in integers. So would any other, had float32 the digits, and past 2^24 it has too few to be
/// of use.
bool rounds_as_float32(const Sampling& sampling) {
  const Positions positions = positions_of(sampling);
  return sampling.mode == Mode::nearest && std::max(sampling.inputs, sampling.outputs) <= 1 << 24 &&
         !std::has_single_bit(static_cast<std::uint64_t>(positions.step * positions.unit));
}

Typed write_forward(KernelWriter& writer, const Sampling& sampling, DType real) {
  const std::string inputs = writer.index(sampling.inputs);
  if (rounds_as_float32(sampling)) {
    return {fmt::format("RoundedNearest<{}>", writer.index_type()),
            fmt::format("{{{}, {}}}", inputs, writer.index(sampling.outputs))};
  }
  const auto [step, origin, unit] = positions_of(sampling);
  const std::vector fields = {inputs, writer.extent(step).value, writer.index(origin),
                              writer.extent(unit).value};
  return {fmt::format("Interpolation<{}, {}, {}>", sampling.taps(), short_name(real),
                      writer.index_type()),
          "{" + join(fields) + "}"};
}

/// The `Most` of a ResizeAdjoint. It is rounded, so that there are few dynamic kernels.
std::int64_t unrolled_taps(const Sampling& sampling) {
  const Positions positions = positions_of(sampling);
  const std::int64_t most = ceil_div(sampling.taps() * positions.unit, positions.step);
  if (rounds_as_float32(sampling) || most > most_unrolled_adjoint_taps) return 0;
  return most == 1 ? 1 : round_up(most, 2);
}

}  // namespace

Typed write_stencil_rule(KernelWriter& writer, const Sampling& sampling, DType real) {
  if (sampling.pads()) {
    const std::vector fields = {writer.index(sampling.inputs), writer.index(sampling.outputs),
                                writer.index(sampling.before)};
    return {fmt::format("PadAdjoint<{}, {}>", sampling.mode == Mode::reflect, writer.index_type()),
            "{" + join(fields) + "}"};
  }
  Typed forward = write_forward(writer, sampling, real);
  if (!sampling.adjoint) return forward;
  return {fmt::format("ResizeAdjoint<{}, {}, {}>", unrolled_taps(sampling), forward.type,
                      writer.index_type()),
          fmt::format("{{{}, {}}}", forward.value, writer.index(sampling.outputs))};
}

std::int64_t largest_position(const Sampling& sampling) {
  if (sampling.pads()) return 2 * sampling.inputs + sampling.outputs + std::abs(sampling.before);
  // A kernel looks a period or a few taps past the last output.
  constexpr std::int64_t overrun = 16;
  const Positions positions = positions_of(sampling);
  return std::max(positions.step * (sampling.outputs + overrun),
                  positions.unit * (sampling.inputs + overrun)) +
         positions.origin;
}

}  // namespace kiln
