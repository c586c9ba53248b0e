// How a kernel reads a load that is padded or resized. See kernel_templates/kiln/lines.h.
#pragma once

#include <optional>

#include "runtime/families/kernel_writer.h"

namespace kiln {

/// The offsets and weights of this many taps fit in a thread's registers.
constexpr std::int64_t most_taps_in_registers = 16;

/// It refers to the load and to the shape, which is that of a simplified space.
class ResampledLoad {
 public:
  ResampledLoad(const Load& load, const Dims& shape);

  /// The first of the axes that make up a line.
  std::size_t cut() const { return cut_; }
  std::int64_t columns() const { return columns_; }
  /// Whether it only pads, or is read by kernel_templates/kiln/resample.h.
  bool pads() const { return load_.axes[0].sampling.pads() && !load_.axes[0].sampling.adjoint; }
  /// A word for the kernel's name.
  std::string name() const;
  /// About how many elements it reads for one that it gives, if this one of its axes is left out.
  std::int64_t taps(std::optional<std::size_t> without = {}) const;
  bool fits_32_bits() const;

  /// The widest pack, up to this one, that it is read well in.
  std::int64_t narrow(std::int64_t width) const;
  /// Whether each element of such a pack has loads of its own.
  bool is_read_by_element(std::int64_t width) const;

  /// A Padded or a Resampled. `numbers` are the expression's.
  Typed write(KernelWriter& writer, std::int64_t width, std::span<const Number> numbers) const;
  /// The axes of a Resampled, but for one that the kernel sees to.
  Typed write_axes(KernelWriter& writer, std::int64_t width,
                   std::optional<std::size_t> without) const;

 private:
  /// See Periodic in kernel_templates/kiln/resample.h.
  struct Period {
    std::size_t axis;
    std::int64_t inputs;
    std::int64_t outputs;
  };

  const View& source() const { return load_.views[0]; }
  const View& coordinates(std::size_t axis) const { return load_.views[axis + 1]; }
  std::vector<Run> runs_of_lines(const View& view) const;
  std::vector<Run> runs_of_columns(const View& view) const;
  bool moves_along_lines(std::size_t axis) const {
    return cut_ < shape_.size() && coordinates(axis).strides[cut_] != 0;
  }

  /// Whether a pack has one coordinate on each axis, and is adjacent in memory.
  bool is_steady(std::int64_t width) const;
  std::optional<Period> period(std::int64_t width) const;
  /// Whether the loads of a steady or a periodic pack are aligned.
  bool is_aligned(std::int64_t width) const;

  Typed write_layout(KernelWriter& writer, const View& view, const std::string& first) const;
  Typed write_padded(KernelWriter& writer, std::int64_t width,
                     std::span<const Number> numbers) const;

  const Load& load_;
  const Dims& shape_;
  std::size_t cut_ = 0;
  std::int64_t columns_ = 1;
};

}  // namespace kiln
