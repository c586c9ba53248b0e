#include <kiln/cache.h>

#include <system_error>

#include "cache/disk_store.h"
#include "cache/entry.h"
#include "cache/eviction.h"
#include "runtime/core/error.h"
#include "runtime/core/options.h"

namespace kiln {
namespace {

/// Removes the entries that `is_doomed` picks, and then enough others to leave `keep` bytes.
template <class Predicate>
CacheUsage remove_entries(const std::filesystem::path& path, Predicate is_doomed,
                          std::uint64_t keep, std::chrono::seconds leftovers_age) {
  const cache::Folder folder(path);
  std::error_code unreadable;
  if (!exists(folder.ledger().parent_path(), unreadable)) return {};
  folder.sweep(leftovers_age);
  cache::Removed doomed;
  for (const cache::StoredFile& file : folder.entries()) {
    if (is_doomed(file) && !doomed.remove(file) && errno != ENOENT) {
      fail(ErrorKind::io, "cannot remove {}: {}", file.path.string(),
           std::generic_category().message(errno));
    }
  }
  try {
    const cache::Removed evicted = cache::Ledger(folder).evict(keep);
    return {doomed.entries + evicted.entries, doomed.bytes + evicted.bytes};
  } catch (const std::system_error& error) {
    fail(ErrorKind::io, "cannot change the cache: {}", error.what());
  }
}

}  // namespace

DiskCache::DiskCache(const Options& options) {
  const Options resolved = resolve(options);
  if (resolved.cache_dir.value_or("").empty())
    reject("there is no cache folder; name one with --cache-dir or KILN_CACHE_DIR");
  folder_ = *resolved.cache_dir;
  cap_ = *resolved.cache_size;
}

CacheUsage DiskCache::usage() const {
  CacheUsage usage;
  for (const cache::StoredFile& file : cache::Folder(folder_).entries())
    usage = {usage.entries + 1, usage.bytes + file.bytes};
  return usage;
}

std::vector<CacheEntry> DiskCache::entries() const {
  std::vector<CacheEntry> entries;
  for (const cache::StoredFile& file : cache::Folder(folder_).entries()) {
    const std::optional<cache::Key> key = cache::sound_key_in(file.path);
    if (!key && !exists(file.path)) continue;  // Evicted meanwhile.
    const auto part = [&](std::string_view label) {
      return std::string(key ? key->value(label) : "");
    };
    entries.push_back({file.path, file.bytes, file.modified, !key, part("kernel"), part("target")});
  }
  return entries;
}

CacheUsage DiskCache::prune() const {
  const auto is_damaged = [](const cache::StoredFile& file) {
    return !cache::sound_key_in(file.path);
  };
  return remove_entries(folder_, is_damaged, cap_, cache::DiskStore::abandoned_after);
}

CacheUsage DiskCache::clear() const {
  return remove_entries(folder_, [](const cache::StoredFile& /*file*/) { return true; }, cap_, {});
}

}  // namespace kiln
