#include "runtime/families/attention/shape.h"

#include "runtime/core/layout.h"
#include "runtime/core/text.h"
#include "runtime/families/attention/heads.h"

namespace kiln::attention {

Shape::Shape(const ScoreFunction& scores, const Placed& q, const Placed& k, const Placed& v)
    : dtype(q.view.dtype),
      batch(q.shape[0]),
      heads(q.shape[1]),
      queries(q.shape[2]),
      keys(k.shape[2]),
      key_size(q.shape[3]),
      value_size(v.shape[3]),
      group(heads / k.shape[1]),
      changes_scores(!scores.terms[scores.score].operands.empty()),
      is_causal(scores.band[ScoreFunction::highest].has_value()),
      has_lengths(scores.band[ScoreFunction::end].has_value()),
      keys_suit_tma(strides_suit_tma(k) && strides_suit_tma(v)) {}

std::int64_t Division::work_tiles(const Shape& shape) const {
  return strips(shape) * ceil_div(holds_keys ? shape.keys : shape.queries * packed, rows);
}

std::string write_shape(KernelWriter& writer, const Shape& shape, const Division& division) {
  std::vector<std::string> fields;
  for (const std::int64_t size :
       {shape.heads, shape.queries, shape.keys, shape.key_size, shape.value_size, shape.group})
    fields.push_back(writer.small(size));
  fields.push_back(writer.small_extent(division.packed, division.packed == 1));
  fields.push_back(division.splits == 1 ? "1" : writer.small(division.splits));
  for (const std::int64_t count :
       {division.strips(shape), division.section_strips, division.work_tiles(shape)})
    fields.push_back(writer.index(count));
  return fmt::format("AttentionShape<{}>{{{}}}", writer.index_type(), join(fields));
}

}  // namespace kiln::attention
