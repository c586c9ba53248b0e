#include "runtime/core/layout.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <numeric>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"

namespace kiln {

std::int64_t element_count(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

Dims row_major_strides(const Dims& shape) {
  Dims strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::string to_string(const Dims& dims) { return "[" + join(dims) + "]"; }

std::string to_string(const TensorSpec& spec) {
  std::string text = fmt::format("{} {}", name_of(spec.dtype), to_string(spec.shape));
  if (!is_row_major(spec)) text += " with strides " + to_string(spec.strides);
  if (spec.align < widest_access) text += fmt::format(" aligned to {} bytes", spec.align);
  return text;
}

void check_shape(const Dims& shape, DType dtype) {
  if (shape.size() > limits::rank) {
    fail(ErrorKind::limit, "rank {} is past the limit of {}", shape.size(), limits::rank);
  }
  // An empty tensor's other extents count too: they go into its strides.
  std::int64_t room = limits::tensor_bytes / bytes_per_element(dtype);
  for (const std::int64_t extent : shape) {
    if (extent < 0) reject("the shape {} has a negative extent", to_string(shape));
    room /= std::max<std::int64_t>(extent, 1);
  }
  if (room == 0) {
    fail(ErrorKind::limit, "{} {} is past the limit of {} bytes for a tensor", name_of(dtype),
         to_string(shape), limits::tensor_bytes);
  }
}

TensorSpec normalise(TensorSpec spec) {
  check_shape(spec.shape, spec.dtype);
  if (!std::has_single_bit(spec.align) || spec.align < size_of(spec.dtype)) {
    reject("{} needs an alignment that is a power of two and at least {}, not {}",
           name_of(spec.dtype), size_of(spec.dtype), spec.align);
  }
  if (!spec.strides.empty() && spec.strides.size() != spec.shape.size()) {
    reject("the strides {} do not match the shape {}", to_string(spec.strides),
           to_string(spec.shape));
  }
  const bool empty = element_count(spec.shape) == 0;
  spec.align = empty ? widest_access : std::min(spec.align, widest_access);

  Dims strides = row_major_strides(spec.shape);
  double reach = 1;
  for (std::size_t axis = 0; axis < spec.strides.size() && !empty; ++axis) {
    if (spec.shape[axis] > 1) strides[axis] = spec.strides[axis];
    reach +=
        std::abs(static_cast<double>(strides[axis])) * static_cast<double>(spec.shape[axis] - 1);
  }
  if (reach * static_cast<double>(size_of(spec.dtype)) >
      static_cast<double>(limits::tensor_bytes)) {
    fail(ErrorKind::limit, "the strides {} reach past the limit of {} bytes for a tensor",
         to_string(spec.strides), limits::tensor_bytes);
  }
  spec.strides = std::move(strides);
  return spec;
}

bool is_row_major(const TensorSpec& spec) {
  return spec.strides.empty() || spec.strides == row_major_strides(spec.shape);
}

Reach reach_of(const Dims& shape, const Dims& strides) {
  Reach reach{0, 1};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0) return {};
    (strides[axis] < 0 ? reach.begin : reach.end) += strides[axis] * (shape[axis] - 1);
  }
  return reach;
}

bool may_overlap_itself(const TensorSpec& spec) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < spec.shape.size(); ++axis) {
    if (spec.shape[axis] > 1) axes.emplace_back(std::abs(spec.strides[axis]), spec.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t covered = 1;
  for (const auto& [stride, extent] : axes) {
    if (stride < covered) return true;
    covered += stride * (extent - 1);
  }
  return false;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  const bool a_is_longer = a.size() >= b.size();
  const Dims& shorter = a_is_longer ? b : a;
  Dims result = a_is_longer ? a : b;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent == 1) *extent = other;
    if (other != 1 && other != *extent) {
      reject("the shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    ++extent;
  }
  return result;
}

Dims axes_from(std::size_t begin, std::size_t rank) {
  Dims axes(rank - begin);
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

std::size_t resolve_axis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) reject("axis {} is out of range for rank {}", axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

Dims resolve_axes(const Dims& axes, std::size_t rank) {
  Dims resolved;
  for (const std::int64_t given : axes) {
    const auto axis = static_cast<std::int64_t>(resolve_axis(given, rank));
    if (std::ranges::count(resolved, axis) != 0) reject("axis {} is repeated", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

void copy_strided(const Dims& shape, std::size_t element_size, const std::byte* from,
                  const Dims& from_strides, std::byte* to, const Dims& to_strides) {
  const auto size = static_cast<std::int64_t>(element_size);
  Dims index(shape.size());
  std::int64_t source = 0;
  std::int64_t destination = 0;
  for (std::int64_t left = element_count(shape); left > 0; --left) {
    std::memcpy(to + destination * size, from + source * size, element_size);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const std::int64_t step = index[axis] + 1 < shape[axis] ? 1 : -index[axis];
      index[axis] += step;
      source += step * from_strides[axis];
      destination += step * to_strides[axis];
      if (step == 1) break;
    }
  }
}

}  // namespace kiln
