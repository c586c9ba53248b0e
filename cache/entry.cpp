#include "cache/entry.h"

#include "cache/bytes.h"

namespace kiln::cache {
namespace {

constexpr Envelope envelope{"KILNENTR", 1};

}  // namespace

std::string encode_entry(const Key& key, std::string_view value) {
  return envelope.seal(Writer().text(key.bytes()).text(value).take());
}

Entry decode_entry(std::string_view bytes) {
  Reader reader(envelope.open(bytes));
  return {Key(reader.text()), std::string(reader.text())};
}

std::string decode_value(std::string_view bytes, const Key& key) {
  Entry entry = decode_entry(bytes);
  if (entry.key != key) throw FormatError("it belongs to another key");
  return std::move(entry.value);
}

}  // namespace kiln::cache
