#include "runtime/ir/sampling.h"

#include <array>

#include "runtime/core/text.h"

namespace kiln {

std::string to_string(const Sampling& sampling) {
  constexpr std::array names = {"constant", "reflect", "edge", "nearest", "linear", "cubic"};
  return fmt::format("{}{} {} to {}{}{}", sampling.adjoint ? "adjoint of " : "",
                     names.at(static_cast<std::size_t>(sampling.mode)), sampling.inputs,
                     sampling.outputs,
                     sampling.pads() ? fmt::format(" from {}", -sampling.before) : "",
                     sampling.align_corners ? " by corners" : "");
}

}  // namespace kiln
