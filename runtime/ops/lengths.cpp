#include "runtime/ops/lengths.h"

#include <algorithm>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

/// Programs use the least integer for "past the start", so the markers keep well away from it.
constexpr std::int64_t first_marker = -0x6b696c6e00000000;

std::int64_t bound(std::int64_t number, const Dims& values) {
  const std::optional<std::size_t> length = length_marked_by(number, values.size());
  return length ? values[*length] : number;
}

Dims bound(Dims numbers, const Dims& values) {
  for (std::int64_t& number : numbers) number = bound(number, values);
  return numbers;
}

}  // namespace

void check_length(const NamedLength& length, std::span<const NamedLength> earlier) {
  const std::string& name = length.name;
  if (name.empty() || (name[0] >= '0' && name[0] <= '9') ||
      !std::ranges::all_of(name, is_word_letter))
    reject("{} cannot name a length; use letters, digits and _, with no digit first", quote(name));
  if (std::ranges::count(earlier, name, &NamedLength::name) > 0)
    reject("the length {} is named twice", quote(name));
  if (earlier.size() == limits::lengths)
    fail(ErrorKind::limit, "the lengths are past the limit of {}", limits::lengths);
  if (length.least < 0)
    reject("the length {} cannot be {}, which is negative", quote(name), length.least);
  if (length.least > length.most)
    reject("the range of {} is empty: it is from {} to {}", quote(name), length.least, length.most);
}

std::size_t index_of_length(std::string_view name, std::span<const NamedLength> lengths) {
  const auto length = std::ranges::find(lengths, name, &NamedLength::name);
  if (length != lengths.end()) return static_cast<std::size_t>(length - lengths.begin());
  std::vector<std::string_view> names;
  for (const NamedLength& each : lengths) names.push_back(each.name);
  reject_unknown("length", name, names);
}

std::int64_t marker_of(std::size_t length) {
  return first_marker + static_cast<std::int64_t>(length);
}

std::optional<std::size_t> length_marked_by(std::int64_t number, std::size_t count) {
  if (number < first_marker || number >= marker_of(count)) return std::nullopt;
  return static_cast<std::size_t>(number - first_marker);
}

Dims longest(std::span<const NamedLength> lengths) {
  Dims values;
  for (const NamedLength& length : lengths) values.push_back(length.most);
  return values;
}

std::string to_string(std::span<const NamedLength> lengths, const Dims& values) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < values.size(); ++i)
    parts.push_back(fmt::format("{} = {}", lengths[i].name, values[i]));
  return join(parts);
}

std::int64_t LengthExpressions::marker_for(const std::string& text,
                                           std::span<const NamedLength> lengths) {
  const auto index_of = [&](const std::string& name) { return index_of_length(name, lengths); };
  if (std::ranges::count(lengths, text, &NamedLength::name) > 0) return marker_of(index_of(text));
  if (const auto known = markers_.find(text); known != markers_.end()) return known->second;
  const IntegerExpression expression(text, index_of);
  expression.evaluate(longest(lengths));  // A graph must be valid there.
  expressions_.push_back(expression);
  return markers_[text] = marker_of(limits::lengths + expressions_.size() - 1);
}

const IntegerExpression* LengthExpressions::marked_by(std::int64_t number) const {
  const auto index = length_marked_by(number, limits::lengths + expressions_.size());
  return index >= limits::lengths ? &expressions_[*index - limits::lengths] : nullptr;
}

std::int64_t LengthExpressions::value_of(std::int64_t number, const Dims& lengths) const {
  const IntegerExpression* expression = marked_by(number);
  return expression != nullptr ? expression->evaluate(lengths) : bound(number, lengths);
}

Dims LengthExpressions::with_values(Dims lengths) const {
  // The expressions' markers start after those that lengths may have.
  while (!expressions_.empty() && lengths.size() < limits::lengths)
    lengths.push_back(marker_of(lengths.size()));
  for (const IntegerExpression& expression : expressions_)
    lengths.push_back(expression.evaluate(lengths));
  return lengths;
}

void bind_lengths(TensorSpec& spec, const Dims& values) {
  spec.shape = bound(std::move(spec.shape), values);
  spec.strides = bound(std::move(spec.strides), values);
}

void bind_lengths(Attributes& attributes, const Dims& values) {
  for (auto& [name, attribute] : attributes) {
    const auto* number = std::get_if<Scalar>(&attribute.value());
    if (const auto* list = std::get_if<Dims>(&attribute.value())) {
      attribute = bound(*list, values);
    } else if (number != nullptr && std::holds_alternative<std::int64_t>(number->value())) {
      attribute = bound(std::get<std::int64_t>(number->value()), values);
    }
  }
}

}  // namespace kiln
