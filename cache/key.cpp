#include "cache/key.h"

#include "cache/bytes.h"

namespace kiln::cache {

Key::Key(std::string_view bytes) : bytes_(bytes) { fields(); }

Key& Key::add(std::string_view label, std::string_view value) {
  bytes_ += Writer().text(label).text(value).take();
  return *this;
}

std::vector<Key::Field> Key::fields() const {
  std::vector<Field> fields;
  for (Reader reader(bytes_); !reader.done();) fields.push_back({reader.text(), reader.text()});
  return fields;
}

std::vector<std::string_view> Key::values(std::string_view label) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields()) {
    if (field.label == label) values.push_back(field.value);
  }
  return values;
}

std::string_view Key::value(std::string_view label) const {
  const std::vector<std::string_view> all = values(label);
  return all.empty() ? std::string_view() : all.front();
}

std::string Key::digest() const { return digest_of(bytes_); }

}  // namespace kiln::cache
