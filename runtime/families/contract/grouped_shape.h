// A contraction that is a convolution in groups, or the gradient for the filter of one, restated in
// the words of a convolution.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/families/contract/gemm.h"

namespace kiln::contraction {

/// One of the space's axes. One of extent 1 may have no number.
struct SpaceAxis {
  std::optional<std::size_t> number{};
  std::int64_t extent = 1;

  std::int64_t step(const Dims& strides) const { return number ? strides[*number] : 0; }
};

/// One of an image's axes, and the windows along it.
struct ImageAxis {
  /// Which of the tensor's axes it is, if the tensor has it.
  std::optional<std::size_t> own{};
  SpaceAxis windows{}, taps{};
  /// Each phase of a stride has its own taps of the filter, and its own responses.
  SpaceAxis phases{};
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  /// The pixels under so many adjacent windows.
  std::int64_t span(std::int64_t count) const {
    return (count - 1) * stride + (taps.extent - 1) * dilation + 1;
  }
};

struct GroupedShape {
  /// If so the windows are summed over and the taps kept, and the other operand is the responses'
  /// gradient. If not, that is the filter.
  bool is_filter_gradient = false;
  /// The operand that is the image.
  std::size_t image = 0;
  ImageAxis images{}, down{}, across{};
  /// A group has so many channels of the image, and of the responses.
  SpaceAxis groups{}, inputs{}, outputs{};
  bool channels_last = true;

  /// Of one response.
  std::int64_t products() const { return down.taps.extent * across.taps.extent * inputs.extent; }
  std::int64_t phases() const { return down.phases.extent * across.phases.extent; }
};

/// Nothing unless it has one or two spatial axes.
std::optional<GroupedShape> grouped_shape_of(const Gemm& gemm);

}  // namespace kiln::contraction
