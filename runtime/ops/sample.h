// An operator's sample calls. Each has two sizes: large for benchmarks, and small for tests.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "runtime/core/limits.h"

namespace kiln::ops {

/// A number in a sample, at each of the two sizes.
struct Sized {
  constexpr Sized(double both = 0) : large(both), small(both) {}
  constexpr Sized(double large, double small) : large(large), small(small) {}

  double large;
  double small;
};

constexpr Sized operator+(Sized a, Sized b) { return {a.large + b.large, a.small + b.small}; }
constexpr Sized operator*(Sized a, Sized b) { return {a.large * b.large, a.small * b.small}; }
/// Rounds toward zero.
constexpr Sized operator/(Sized a, std::int64_t b) {
  const std::int64_t large = static_cast<std::int64_t>(a.large) / b;
  const std::int64_t small = static_cast<std::int64_t>(a.small) / b;
  return {static_cast<double>(large), static_cast<double>(small)};
}

/// A shape, or an attribute's list.
class SizedList {
 public:
  constexpr SizedList(std::initializer_list<Sized> items) {
    for (const Sized item : items) items_.at(count_++) = item;
  }
  std::span<const Sized> items() const { return {items_.data(), count_}; }

 private:
  std::array<Sized, limits::rank> items_{};
  std::size_t count_ = 0;
};

/// Stands for the float dtype that a sample is run in.
constexpr std::string_view any_float = "T";
/// Stands for the dtype that `any_float` computes in.
constexpr std::string_view computed_float = "compute(T)";

struct SampleInput {
  /// `usual` is what a request's `random` gives without bounds. `boxes` are rows of corners.
  enum class Draw { usual, uniform, boxes };

  std::string_view dtype;
  SizedList shape;
  Draw draw = Draw::usual;
  Sized low{};
  Sized high{};
};

struct SampleAttribute {
  SampleAttribute(std::string_view name, Sized number) : name(name), value(number) {}
  SampleAttribute(std::string_view name, std::initializer_list<Sized> list)
      : name(name), value(SizedList(list)) {}
  /// A template, so that a literal 0 is a number and not a null string, and {1} a list and not an
  /// array of letters.
  template <std::same_as<char> Letter, std::size_t size>
  SampleAttribute(std::string_view name, const Letter (&word)[size])
      : name(name), value(std::string_view(word)) {}

  std::string_view name;
  std::variant<Sized, SizedList, std::string_view> value;
};

struct Sample {
  std::vector<SampleInput> inputs;
  std::vector<SampleAttribute> attributes{};
  /// The incoming gradient of the _backward's sample. By default it has the first input's shape.
  std::optional<SampleInput> g{};
};

/// What most samples are made of. The published benchmarks use these sizes.
namespace samples {

constexpr SampleInput normal(const SizedList& shape) { return {any_float, shape}; }
/// From `low` up to, but without, `high`.
constexpr SampleInput uniform(const SizedList& shape, Sized low, Sized high,
                              std::string_view dtype = any_float) {
  return {dtype, shape, SampleInput::Draw::uniform, low, high};
}
constexpr SampleInput indices(const SizedList& shape, Sized extent) {
  return uniform(shape, 0, extent, "int64");
}

constexpr Sized batch(256, 4);
constexpr Sized side(64, 6);
constexpr Sized row_count = batch * side;
constexpr Sized row_length = 64 * side;
constexpr Sized matrix_size = row_count * row_length;
constexpr Sized embedding_count = matrix_size / 256;
/// Odd when small, so that a kernel has a tail.
constexpr Sized element_count(1 << 26, 1001);

constexpr SampleInput elements = normal({element_count});
/// In the domain of a root, a logarithm or a logit.
constexpr SampleInput fractions = uniform({element_count}, 0.01, 0.99);
constexpr SampleInput matrix = normal({row_count, row_length});
constexpr SampleInput one_row = normal({row_length});
constexpr SampleInput one_column = normal({row_count});
constexpr SampleInput flat_matrix = normal({matrix_size});
constexpr SampleInput images = normal({batch, side, side, side});
constexpr SampleInput embeddings = normal({embedding_count, 256});
constexpr SampleInput embedding_indices = indices({embedding_count}, embedding_count);

}  // namespace samples
}  // namespace kiln::ops
