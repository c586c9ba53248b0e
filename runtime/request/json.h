// Reading JSON so that every refusal names its place.
#pragma once

#include <kiln/operand.h>

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/core/limits.h"

namespace kiln::request {

/// A value in a document, which it keeps alive, and the way to it: `inputs[0].shape`.
class Field {
 public:
  /// Takes comments, a byte-order mark, and NaN and Infinity without quotes. Refuses a repeated
  /// key, and text past the limits.
  static Field parse(std::string_view text);

  explicit Field(std::shared_ptr<const nlohmann::json> document) : value_(std::move(document)) {}
  const nlohmann::json& json() const { return *value_; }

  template <class... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    kiln::reject("{}{}{}", place_, place_.empty() ? "" : ": ",
                 fmt::format(format, std::forward<Args>(args)...));
  }
  const std::string& place() const { return place_; }
  /// The same value, with places counted from it.
  Field as_document() const { return Field(value_); }
  /// This object, less some keys.
  Field without(const std::vector<std::string>& keys) const;

  bool is_object() const;
  bool is_array() const;
  bool is_text() const;
  bool is_null() const;
  /// A number, true or false, or one of "nan", "inf" and "-inf".
  bool is_number() const;

  /// Refuses anything but an object with only these keys.
  void allow_keys(const std::vector<std::string_view>& keys) const;
  /// A key whose value is null counts as absent.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;
  std::vector<std::pair<std::string, Field>> members(std::size_t most = limits::list_items) const;
  std::vector<Field> items(std::size_t most = limits::list_items) const;

  const std::string& text() const;
  Scalar number() const;
  /// 2.0 is 2.
  std::int64_t integer() const;
  Dims integers() const;
  bool flag() const;
  DType dtype() const;

  /// A number, or lists of them nested evenly, in row-major order.
  struct Numbers {
    Dims shape;
    std::vector<Scalar> values;
  };
  /// With `signed_zero`, -0 is a float.
  Numbers numbers(bool signed_zero) const;

  std::string dump() const;

 private:
  Field(std::shared_ptr<const nlohmann::json> value, std::string place)
      : value_(std::move(value)), place_(std::move(place)) {}
  Field child(const nlohmann::json& value, std::string_view key) const;
  Field child(std::size_t index) const;
  void expect(bool holds, std::string_view wanted) const;
  void limit_size(std::size_t most) const;
  void collect(Numbers& numbers, std::size_t depth, bool signed_zero) const;

  std::shared_ptr<const nlohmann::json> value_;
  std::string place_;
};

/// The items of the list with this key; none if it is absent.
std::vector<Field> items_of(const Field& object, std::string_view key,
                            std::size_t most = limits::list_items);

/// For a key that is new. `object[key]` would first search all the others.
void append(nlohmann::ordered_json& object, std::string key, nlohmann::ordered_json value);

/// Whether the text is one whole JSON value.
bool is_json(std::string_view text);
/// Whether it has nothing but white space and comments.
bool is_blank(std::string_view text);

/// A JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_text(std::string_view text);
/// Reads back to the same value, of the same kind.
std::string json_number(const Scalar& number);
std::string json_attribute(const Attribute& attribute);

}  // namespace kiln::request
