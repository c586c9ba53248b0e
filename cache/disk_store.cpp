#include "cache/disk_store.h"

#include <spdlog/fmt/fmt.h>

#include <system_error>

#include "cache/bytes.h"
#include "cache/entry.h"
#include "cache/file.h"

namespace kiln::cache {

namespace fs = std::filesystem;

DiskStore::DiskStore(const fs::path& folder, Warn warn)
    : root_(fs::absolute(folder) / "v1"), warn_(std::move(warn)) {}

fs::path DiskStore::path_of(const std::string& digest) const {
  return root_ / digest.substr(0, 2) / (digest + ".kiln");
}

std::optional<std::string> DiskStore::get(const Key& key) const {
  const fs::path path = path_of(key.digest());
  try {
    return decode_value(read_file(path), key);
  } catch (const FormatError& error) {
    warn_(fmt::format("ignoring the cache entry {}: {}", path.string(), error.what()));
  } catch (const std::system_error&) {
    // Absent or unreadable. If the folder is at fault, the write that follows will say so.
  }
  return std::nullopt;
}

void DiskStore::put(const Key& key, std::string_view value) {
  const fs::path path = path_of(key.digest());
  try {
    fs::create_directories(path.parent_path());
    // No fsync: an entry that a power cut tears fails its checksum, and is built again.
    StagedFile file(path.parent_path());
    file.write(encode_entry(key, value));
    file.publish(path);
  } catch (const std::system_error& error) {
    if (!warned_of_writes_.exchange(true)) {
      warn_(fmt::format("new kernels are not being saved to the cache: {}", error.what()));
    }
  }
}

}  // namespace kiln::cache
