#include "runtime/request/json.h"

#include <kiln/requests.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "runtime/core/limits.h"
#include "runtime/core/scalar.h"
#include "runtime/core/text.h"
#include "runtime/request/inspect.h"

namespace kiln::request {
namespace {

using nlohmann::json;

std::optional<Scalar> number_in(const json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_unsigned()) return value.get<std::uint64_t>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number_float()) return value.get<double>();
  if (!value.is_string()) return std::nullopt;
  const std::string word = lower_case(value.get_ref<const std::string&>());
  if (word == "nan") return std::nan("");
  if (word == "inf" || word == "+inf" || word == "infinity") return HUGE_VAL;
  if (word == "-inf" || word == "-infinity") return -HUGE_VAL;
  return std::nullopt;
}

/// The parser reads an integer as signed only if it has a minus sign.
bool is_minus_zero(const json& value) {
  return value.type() == json::value_t::number_integer && value == 0;
}

}  // namespace

Field Field::parse(std::string_view text) {
  if (text.size() > max_request_bytes)
    fail(ErrorKind::limit, "the request is past the limit of {} bytes", max_request_bytes);
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string_view::npos)
    kiln::reject("the text is not JSON in UTF-8: it has a NUL byte, as UTF-16 does");
  const std::optional<std::string> quoted = with_non_finite_quoted(text);
  if (quoted) text = *quoted;
  inspect(text);
  return Field(
      std::make_shared<const nlohmann::json>(nlohmann::json::parse(text, nullptr, true, true)));
}

Field Field::without(const std::vector<std::string>& keys) const {
  if (std::ranges::none_of(keys, [&](const std::string& key) { return value_->contains(key); }))
    return *this;
  auto rest = std::make_shared<nlohmann::json>(*value_);
  for (const std::string& key : keys) rest->erase(key);
  return {std::move(rest), place_};
}

Field Field::child(const nlohmann::json& value, std::string_view key) const {
  return {{value_, &value},
          fmt::format("{}{}{}", place_, place_.empty() ? "" : ".", key.substr(0, 80))};
}

Field Field::child(std::size_t index) const {
  return {{value_, &(*value_)[index]}, fmt::format("{}[{}]", place_, index)};
}

void Field::expect(bool holds, std::string_view wanted) const {
  if (holds) return;
  reject("expected {}, found {}", wanted,
         is_object()  ? "an object"
         : is_array() ? "a list"
         : is_text()  ? quote(text())
                      : dump());
}

void Field::limit_size(std::size_t most) const {
  if (value_->size() <= most) return;
  fail(ErrorKind::limit, "{}: {} items are past the limit of {}", place_, value_->size(), most);
}

bool Field::is_object() const { return value_->is_object(); }
bool Field::is_array() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }
bool Field::is_null() const { return value_->is_null(); }
bool Field::is_number() const { return number_in(*value_).has_value(); }

void Field::allow_keys(const std::vector<std::string_view>& keys) const {
  expect(is_object(), "an object");
  for (const auto& member : value_->items()) {
    if (std::ranges::count(keys, member.key()) == 0)
      at_place(place_, [&] { reject_unknown("key", member.key(), keys); });
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  expect(is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return child(*found, key);
}

Field Field::at(std::string_view key) const {
  std::optional<Field> found = find(key);
  if (!found) reject("the key '{}' is missing", key);
  return std::move(*found);
}

std::vector<std::pair<std::string, Field>> Field::members(std::size_t most) const {
  expect(is_object(), "an object");
  limit_size(most);
  std::vector<std::pair<std::string, Field>> members;
  for (const auto& member : value_->items())
    members.emplace_back(member.key(), child(member.value(), member.key()));
  return members;
}

std::vector<Field> Field::items(std::size_t most) const {
  expect(is_array(), "a list");
  limit_size(most);
  std::vector<Field> items;
  for (std::size_t i = 0; i < value_->size(); ++i) items.push_back(child(i));
  return items;
}

const std::string& Field::text() const {
  expect(is_text(), "a string");
  return value_->get_ref<const std::string&>();
}

Scalar Field::number() const {
  expect(is_number(), "a number");
  return *number_in(*value_);
}

std::int64_t Field::integer() const {
  expect(value_->is_number() && fits(number(), DType::int64), "a 64-bit integer");
  return static_cast<std::int64_t>(encode(number(), DType::int64));
}

Dims Field::integers() const {
  Dims values;
  for (const Field& item : items()) values.push_back(item.integer());
  return values;
}

bool Field::flag() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

DType Field::dtype() const {
  const std::string& name = text();
  return at_place(place_, [&] { return parse_dtype(name); });
}

Field::Numbers Field::numbers(bool signed_zero) const {
  Numbers numbers;
  for (const nlohmann::json* level = value_.get(); level->is_array(); level = &level->front()) {
    numbers.shape.push_back(std::ssize(*level));
    if (level->empty()) break;
  }
  if (numbers.shape.empty()) return {{}, {signed_zero && is_minus_zero(*value_) ? -0.0 : number()}};
  collect(numbers, 0, signed_zero);
  return numbers;
}

void Field::collect(Numbers& numbers, std::size_t depth, bool signed_zero) const {
  expect(is_array(), "a list, as its neighbours are");
  if (std::ssize(*value_) != numbers.shape[depth])
    reject("it has {} items, and its neighbours {}", value_->size(), numbers.shape[depth]);
  for (std::size_t i = 0; i < value_->size(); ++i) {
    if (depth + 1 < numbers.shape.size()) {
      child(i).collect(numbers, depth + 1, signed_zero);
    } else if (const std::optional<Scalar> value = number_in((*value_)[i])) {
      numbers.values.push_back(signed_zero && is_minus_zero((*value_)[i]) ? -0.0 : *value);
    } else {
      child(i).expect(false, "a number");
    }
  }
}

std::string Field::dump() const { return value_->dump(); }

std::vector<Field> items_of(const Field& object, std::string_view key, std::size_t most) {
  const auto list = object.find(key);
  return list ? list->items(most) : std::vector<Field>();
}

void append(nlohmann::ordered_json& object, std::string key, nlohmann::ordered_json value) {
  if (object.is_null()) object = nlohmann::ordered_json::object();
  object.get_ref<nlohmann::ordered_json::object_t&>().emplace_back(std::move(key),
                                                                   std::move(value));
}

bool is_json(std::string_view text) {
  const std::optional<std::string> quoted = with_non_finite_quoted(text);
  return json::accept(quoted ? std::string_view(*quoted) : text, true);
}

bool is_blank(std::string_view text) {
  if (text.size() > max_request_bytes) return false;
  text = without_byte_order_mark(text);
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return true;
  // Only blanks and comments can come before a value.
  return text[first] == '/' && text.find('\0') == std::string_view::npos &&
         is_json(std::string(text) + "\nnull");
}

std::string json_text(std::string_view text) {
  return json(text).dump(-1, ' ', false, json::error_handler_t::replace);
}

std::string json_number(const Scalar& number) {
  std::string text = to_string(number);
  if (kind_of(number) != Kind::floating) return text;
  if (std::isnan(to_double(number))) return R"("nan")";
  if (std::isinf(to_double(number))) return '"' + text + '"';
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string json_attribute(const Attribute& attribute) {
  if (const auto* number = std::get_if<Scalar>(&attribute.value())) return json_number(*number);
  if (const auto* list = std::get_if<Dims>(&attribute.value())) return json(*list).dump();
  return json_text(std::get<std::string>(attribute.value()));
}

}  // namespace kiln::request
