// Keeping a cache folder under its cap.
#pragma once

#include <cstdint>

#include "cache/folder.h"

namespace kiln::cache {

struct Removed {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;

  /// Counts the file only if it could be removed.
  bool remove(const StoredFile& file);
};

/// The cache's size, known without a scan: a file with one byte for each KiB of entries. An append
/// is atomic, so writers need no lock. Each eviction corrects it, so it need only be about right.
class Ledger {
 public:
  explicit Ledger(Folder folder) : folder_(std::move(folder)) {}

  /// Books a new entry. If that passes the cap, evicts down to nine tenths of it, so that one scan
  /// pays for many writes. Throws std::system_error.
  void add(std::uint64_t bytes, std::uint64_t cap) const;

  /// Removes the least recently used entries until at most `keep` bytes are left.
  Removed evict(std::uint64_t keep) const;

 private:
  Folder folder_;
};

}  // namespace kiln::cache
