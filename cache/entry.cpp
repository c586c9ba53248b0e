#include "cache/entry.h"

#include "cache/bytes.h"

namespace kiln::cache {
namespace {

constexpr Envelope entry_envelope{"KILNENTR", 1};
constexpr std::uint64_t largest_entry = std::uint64_t{1} << 30;

}  // namespace

std::string encode_entry(const Key& key, std::string_view value) {
  return entry_envelope.seal(Writer().text(key.bytes()).text(value).take());
}

Entry decode_entry(std::string_view bytes) {
  Reader reader(entry_envelope.open(bytes));
  return {Key(reader.text()), std::string(reader.text())};
}

std::string decode_value(std::string_view bytes, const Key& key) {
  Entry entry = decode_entry(bytes);
  if (entry.key != key) throw FormatError("it belongs to another key");
  return std::move(entry.value);
}

std::string read_entry(const File& file) {
  const std::uint64_t size = file.size();
  return file.read(0, size <= largest_entry ? size : entry_envelope.magic.size());
}

std::optional<Key> sound_key_in(const std::filesystem::path& path) {
  try {
    Key key = decode_entry(read_entry(open_to_read(path))).key;
    if (key.digest() == path.stem()) return key;
  } catch (const std::runtime_error&) {
    // A FormatError or a system_error: either way, the entry is of no use.
  }
  return std::nullopt;
}

}  // namespace kiln::cache
