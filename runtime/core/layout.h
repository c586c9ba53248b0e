// Shapes and strides.
#pragma once

#include <kiln/tensor.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace kiln {

/// The widest access that a kernel makes, and so the most alignment that matters.
constexpr std::size_t widest_access = 16;

constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }
/// The least that is not below `value`.
constexpr std::int64_t power_of_two_above(std::int64_t value) {
  return static_cast<std::int64_t>(
      std::bit_ceil(static_cast<std::uint64_t>(value > 1 ? value : 1)));
}

inline std::int64_t bytes_per_element(DType dtype) {
  return static_cast<std::int64_t>(size_of(dtype));
}
/// The elements in the widest access.
inline std::int64_t widest_pack(DType dtype) {
  return static_cast<std::int64_t>(widest_access) / bytes_per_element(dtype);
}

/// The largest power of two that divides `bytes`, up to `widest_access`.
constexpr std::size_t alignment_of(std::uint64_t bytes) {
  bytes |= widest_access;
  return bytes & (~bytes + 1);
}

std::int64_t element_count(const Dims& shape);
/// Without any gaps between them.
inline std::size_t element_bytes(const TensorSpec& spec) {
  return static_cast<std::size_t>(element_count(spec.shape)) * size_of(spec.dtype);
}
Dims row_major_strides(const Dims& shape);
std::string to_string(const Dims& dims);
std::string to_string(const TensorSpec& spec);

/// Refuses a negative extent, and a shape past the limits.
void check_shape(const Dims& shape, DType dtype);

/// Checks a spec and fills in its strides. Specs that no kernel can tell apart come out equal.
TensorSpec normalise(TensorSpec spec);

bool is_row_major(const TensorSpec& spec);
/// Whether a kernel that was made for `wanted` can take it. Both are normalised.
inline bool serves(const TensorSpec& given, const TensorSpec& wanted) {
  return given.dtype == wanted.dtype && given.shape == wanted.shape &&
         given.strides == wanted.strides && given.align >= wanted.align;
}

/// The offsets that a layout touches, in elements from its first: `begin <= 0`, and `end` is past
/// the last. Both are 0 for an empty shape.
struct Reach {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t size() const { return end - begin; }
};
Reach reach_of(const Dims& shape, const Dims& strides);
inline Reach reach_of(const TensorSpec& spec) { return reach_of(spec.shape, spec.strides); }

/// False only if every element surely has an address of its own.
bool may_overlap_itself(const TensorSpec& spec);

Dims broadcast_shapes(const Dims& a, const Dims& b);

/// `begin`, and each axis after it up to the rank.
Dims axes_from(std::size_t begin, std::size_t rank);
/// An axis counted from the front.
std::size_t resolve_axis(std::int64_t axis, std::size_t rank);
/// The same for a list, which keeps its order and may not repeat an axis.
Dims resolve_axes(const Dims& axes, std::size_t rank);

/// Copies between two layouts of one shape in host memory.
void copy_strided(const Dims& shape, std::size_t element_size, const std::byte* from,
                  const Dims& from_strides, std::byte* to, const Dims& to_strides);

}  // namespace kiln
