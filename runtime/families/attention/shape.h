// The sizes of an attention problem, and its division into work tiles.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/families/atom.h"
#include "runtime/families/kernel_writer.h"
#include "runtime/ir/attention.h"

namespace kiln::attention {

/// All that a configuration depends on, besides the target. No address is part of it.
struct Shape {
  Shape(const ScoreFunction& scores, const Placed& q, const Placed& k, const Placed& v);

  DType dtype;
  std::int64_t batch, heads, queries, keys;
  /// The d of q and k, and that of v.
  std::int64_t key_size, value_size;
  /// How many heads share a key head.
  std::int64_t group;
  /// Whether a score is anything but the product, times a factor.
  bool changes_scores;
  /// Whether later queries see more keys.
  bool is_causal;
  /// Whether the band ends before the keys may.
  bool has_lengths;
  /// Whether TMA could load k and v where they lie, were they aligned.
  bool keys_suit_tma;
  /// Of an element of the tensor that a persistent kernel would stage, were it aligned; else 0.
  std::int64_t dense_bytes = 0;
};

/// See AttentionShape in kernel_templates/kiln/attention/problem.h.
struct Division {
  /// Of a work tile: how many rows, and of how many heads.
  std::int64_t rows = 0;
  std::int64_t packed = 1;
  std::int64_t splits = 1;
  std::int64_t section_strips = 1;
  /// Whether a work tile has `rows` keys instead, and a strip is one split of a key head.
  bool holds_keys = false;

  std::int64_t strips(const Shape& shape) const {
    return shape.batch * shape.heads / (holds_keys ? shape.group : packed) * splits;
  }
  std::int64_t work_tiles(const Shape& shape) const;
};

/// How many terms of a product are written out. With fma, each takes an instruction for every sum.
constexpr std::int64_t unrolled_terms(Atom atom) {
  return atom == Atom::fma ? 8 : Attention::most_head_size;
}

std::string write_shape(KernelWriter& writer, const Shape& shape, const Division& division);

}  // namespace kiln::attention
