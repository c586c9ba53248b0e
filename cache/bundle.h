#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "cache/key.h"

namespace kiln::cache {

/// Many entries in one file, with notes on how they were made. It is an envelope with the magic
/// KILNBNDL around one zstd frame of
///
///     contents := notes:text, (key:text, value:text)*
///
/// The notes are labelled fields, as in a key. Entries are in the order of their keys' bytes, and
/// nothing else varies, so equal contents give equal files.
struct Bundle {
  static constexpr std::uint64_t most_bytes = std::uint64_t{1} << 30;

  Key notes;
  std::map<std::string, std::string, std::less<>> entries;

  static bool has_magic(std::string_view bytes);
  /// Both throw FormatError, also for contents past `most_bytes`.
  static Bundle decode(std::string_view bytes);
  std::string encode() const;
};

}  // namespace kiln::cache
