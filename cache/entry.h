#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cache/file.h"
#include "cache/key.h"

namespace kiln::cache {

/// A key with its value, as a store keeps them: an envelope with the magic KILNENTR around
///
///     body := key:text, value:text
struct Entry {
  Key key;
  std::string value;
};

std::string encode_entry(const Key& key, std::string_view value);

/// Throws FormatError.
Entry decode_entry(std::string_view bytes);

/// The value in an entry that was stored for `key`. Throws FormatError, also for another key.
std::string decode_value(std::string_view bytes, const Key& key);

/// A file's bytes. Of one that is too large to be an entry, only enough to fail the decoding.
std::string read_entry(const File& file);

/// The key of the entry in a file, unless that is unreadable, damaged or misnamed.
std::optional<Key> sound_key_in(const std::filesystem::path& path);

}  // namespace kiln::cache
