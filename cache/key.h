#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::cache {

/// Everything that shapes a stored value, as labelled fields. Lengths delimit them, so no two
/// different keys have the same bytes.
///
///     key := (label:text, value:text)*
class Key {
 public:
  struct Field {
    std::string_view label;
    std::string_view value;
    bool operator==(const Field&) const = default;
  };

  Key() = default;
  /// Throws FormatError if these are not a key's bytes.
  explicit Key(std::string_view bytes);

  Key& add(std::string_view label, std::string_view value);

  /// Views into this key.
  std::vector<Field> fields() const;
  /// The values with this label, and the first of them, or empty.
  std::vector<std::string_view> values(std::string_view label) const;
  std::string_view value(std::string_view label) const;
  const std::string& bytes() const { return bytes_; }
  /// Names the entry. It only finds a candidate: a hit compares the whole key.
  std::string digest() const;

  bool operator==(const Key&) const = default;

 private:
  std::string bytes_;
};

}  // namespace kiln::cache
