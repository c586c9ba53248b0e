#include "runtime/families/contract/grouped_shape.h"

#include <algorithm>

namespace kiln::contraction {
namespace {

/// Gives each of the space's axes a part in a convolution, by the coordinates that it moves. Every
/// tensor of a convolution has its channels as its last axis, whatever its strides.
class ConvolutionReader {
 public:
  ConvolutionReader(const Gemm& gemm, std::size_t image, bool is_filter_gradient)
      : gemm_(gemm),
        image_(gemm.operands.at(image)),
        other_(gemm.operands.at(1 - image)),
        channels_(image_.coordinates.size() - 1),
        shape_{.is_filter_gradient = is_filter_gradient, .image = image} {}

  std::optional<GroupedShape> read() && {
    if (channels_ < 2 || channels_ > 3 || other_.coordinates.size() != channels_ + 1)
      return std::nullopt;
    for (std::size_t own = 0; own < channels_; ++own) axes_.push_back({own});
    for (std::size_t axis = 0; axis < gemm_.shape.size(); ++axis) {
      SpaceAxis* part = part_of(axis);
      if (part == nullptr || part->number) return std::nullopt;
      *part = {axis, gemm_.shape[axis]};
    }
    if (!counts_channels(image_, shape_.inputs) ||
        (shape_.is_filter_gradient && !counts_channels(other_, shape_.outputs)) ||
        !std::ranges::all_of(axes_, [&](ImageAxis& axis) { return complete(axis); }) ||
        axes_[0].taps.number)
      return std::nullopt;

    shape_.channels_last = image_.tensor.view.strides[channels_] == 1;
    // With one spatial axis, threads walk down it, unless loads must run along it to be coalesced.
    if (channels_ == 2)
      axes_.insert(shape_.channels_last ? axes_.end() : axes_.begin(), ImageAxis());
    shape_.images = axes_[0];
    shape_.down = axes_[1];
    shape_.across = axes_[2];
    return shape_;
  }

 private:
  /// The operand's axes that one of the space's moves along.
  static std::vector<std::size_t> moved_by(const GemmOperand& operand, std::size_t axis) {
    std::vector<std::size_t> moved;
    for (std::size_t own = 0; own < operand.coordinates.size(); ++own) {
      if (operand.coordinates[own].strides[axis] != 0) moved.push_back(own);
    }
    return moved;
  }

  SpaceAxis* part_of(std::size_t axis) {
    const std::vector<std::size_t> in_image = moved_by(image_, axis);
    const std::vector<std::size_t> in_other = moved_by(other_, axis);
    const bool is_kept = axis < gemm_.kept;
    const bool is_gradient = shape_.is_filter_gradient;
    if (in_image.size() > 1 || in_other.size() > 1) return nullptr;
    if (in_image.empty()) {
      if (!is_kept || in_other.empty()) return nullptr;
      if (in_other[0] == channels_ || (in_other[0] == 0 && !is_gradient)) return &shape_.outputs;
      return is_gradient ? nullptr : &axes_[in_other[0]].phases;
    }
    if (in_image[0] == channels_ && is_kept && !in_other.empty()) return &shape_.groups;
    // The other operand moves with all that is summed, and with nothing else.
    if (is_kept != in_other.empty()) return nullptr;
    const bool is_filters = is_kept == is_gradient;
    if (in_image[0] == channels_) return is_filters ? &shape_.inputs : nullptr;
    if (is_filters) return &axes_[in_image[0]].taps;
    return !is_gradient || in_other == in_image ? &axes_[in_image[0]].windows : nullptr;
  }

  /// Whether a tensor's channels are each group's in turn.
  bool counts_channels(const GemmOperand& operand, const SpaceAxis& in_group) const {
    const View& channel = operand.coordinates[channels_];
    return channel.offset == 0 &&
           (!shape_.groups.number || shape_.groups.step(channel.strides) == in_group.extent) &&
           (!in_group.number || in_group.step(channel.strides) == 1);
  }

  /// False unless windows and taps count upwards.
  bool complete(ImageAxis& axis) const {
    const std::size_t own = axis.own.value_or(0);
    const View& at = image_.coordinates[own];
    if (axis.windows.number) axis.stride = axis.windows.step(at.strides);
    if (axis.taps.number) axis.dilation = axis.taps.step(at.strides);
    const auto counts_windows = [&](const View& view) {
      return view.offset == 0 && (!axis.windows.number || axis.windows.step(view.strides) == 1);
    };
    return axis.stride > 0 && axis.dilation > 0 && (own > 0 || counts_windows(at)) &&
           (!shape_.is_filter_gradient || counts_windows(other_.coordinates[own]));
  }

  const Gemm& gemm_;
  const GemmOperand& image_;
  const GemmOperand& other_;
  std::size_t channels_;
  GroupedShape shape_;
  /// The images, then the spatial axes.
  std::vector<ImageAxis> axes_;
};

}  // namespace

std::optional<GroupedShape> grouped_shape_of(const Gemm& gemm) {
  // The filter's gradient for one image is also a convolution, by a filter as large as the image.
  const auto taps = [](const GroupedShape& shape) {
    return shape.down.taps.extent * shape.across.taps.extent;
  };
  std::optional<GroupedShape> best;
  for (const bool is_filter_gradient : {false, true}) {
    for (std::size_t image = 0; image < 2; ++image) {
      const auto shape = ConvolutionReader(gemm, image, is_filter_gradient).read();
      if (shape && (!best || taps(*shape) < taps(*best))) best = shape;
    }
  }
  return best;
}

}  // namespace kiln::contraction
