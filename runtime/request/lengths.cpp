#include "runtime/request/lengths.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/core/text.h"
#include "runtime/user/source_text.h"

namespace kiln::request {

std::pair<std::int64_t, std::int64_t> read_range(const Field& given) {
  const Dims ends = given.is_array() ? given.integers() : Dims(2, given.integer());
  if (ends.size() != 2) given.reject("a range is a list of its two ends");
  return {ends[0], ends[1]};
}

LengthReader::LengthReader(const std::optional<Field>& lengths, LengthExpressions& expressions)
    : expressions_(expressions) {
  if (!lengths) return;
  for (const auto& [name, given] : lengths->members()) {
    const auto [least, most] = read_range(given);
    const NamedLength length{name, least, most};
    at_place(given.place(), [&] { check_length(length, all_); });
    all_.push_back(length);
    if (length.least < length.most) ranges_.push_back(length);
  }
}

bool LengthReader::names_any(const Field& field) const {
  if (!field.is_text() || all_.empty()) return false;
  const std::string& text = field.text();
  for (std::string_view rest = text; !rest.empty();) {
    if (std::ranges::count(all_, take_token(rest), &NamedLength::name) > 0) return true;
  }
  return false;
}

std::int64_t LengthReader::integer(const Field& field) const {
  if (!field.is_text()) return field.integer();
  if (all_.empty())
    field.reject("expected an integer, found {}, and the request names no lengths",
                 quote(field.text()));
  return at_place(field.place(), [&] {
    const std::string& text = field.text();
    bool names_range = false;
    const IntegerExpression expression(text, [&](const std::string& name) {
      const std::size_t index = index_of_length(name, all_);
      names_range |= all_[index].least < all_[index].most;
      return index;
    });
    if (expression.is_constant()) reject("expected an integer or a length, found {}", quote(text));
    return names_range ? expressions_.marker_for(with_fixed_values(text), ranges_)
                       : expression.evaluate(kiln::longest(all_));
  });
}

std::string LengthReader::with_fixed_values(std::string_view text) const {
  std::string written;
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    const auto length = std::ranges::find(all_, token, &NamedLength::name);
    const bool is_fixed = length != all_.end() && length->least == length->most;
    written += is_fixed ? std::to_string(length->most) : std::string(token);
  }
  return written;
}

Dims LengthReader::integers(const Field& field) const {
  if (!field.is_array() || std::ranges::none_of(field.json(), &nlohmann::json::is_string))
    return field.integers();
  Dims numbers;
  for (const Field& item : field.items()) numbers.push_back(integer(item));
  return numbers;
}

Dims LengthReader::longest(const Field& field) const {
  Dims numbers = integers(field);
  const Dims ends = kiln::longest(ranges_);
  for (std::int64_t& number : numbers) number = expressions_.value_of(number, ends);
  return numbers;
}

}  // namespace kiln::request
