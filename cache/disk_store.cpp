#include "cache/disk_store.h"

#include <spdlog/fmt/fmt.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "cache/bytes.h"
#include "cache/entry.h"
#include "cache/eviction.h"
#include "cache/file.h"

namespace kiln::cache {

namespace fs = std::filesystem;

DiskStore::DiskStore(const fs::path& folder, std::uint64_t cap, Warn warn)
    : folder_(folder), cap_(cap), warn_(std::move(warn)) {}

std::optional<std::string> DiskStore::get(const Key& key) {
  const fs::path path = folder_.entry(key.digest());
  if (::access(path.c_str(), R_OK) != 0)
    return std::nullopt;  // A miss is common, and a throw is slow.
  try {
    const File file = open_to_read(path);
    std::string value = decode_value(read_entry(file), key);
    ::futimens(file.descriptor(),
               nullptr);  // For eviction. It fails harmlessly in a read-only cache.
    return value;
  } catch (const FormatError& error) {
    warn_(fmt::format("ignoring the cache entry {}: {}", path.string(), error.what()));
    ::unlink(path.c_str());
  } catch (const std::system_error&) {
    // If the folder is at fault, the write that follows will say so.
  }
  return std::nullopt;
}

void DiskStore::put(const Key& key, std::string_view value) {
  const auto give_up = [&](std::string_view cause) {
    if (!warned_of_writes_.exchange(true))
      warn_(fmt::format("new kernels are not being saved to the cache: {}", cause));
  };
  const std::string entry = encode_entry(key, value);
  if (entry.size() > cap_)
    return give_up(fmt::format("one of {} bytes is past its cap of {}", entry.size(), cap_));
  if (!swept_.exchange(true)) folder_.sweep(abandoned_after);
  try {
    const fs::path path = folder_.entry(key.digest());
    create_directories(folder_.work());
    create_directory(path.parent_path());
    // No fsync: an entry that a power cut tears fails its checksum, and is built again.
    StagedFile file(folder_.work());
    file.write(entry);
    file.publish(path);
    Ledger(folder_).add(entry.size(), cap_);
  } catch (const std::system_error& error) {
    give_up(error.what());
  }
}

// The patience is for a holder that is stopped or stuck. A dead one's lock is free at once.
Lock DiskStore::lock(const Key& key) const {
  return {folder_.lock(key.digest()), std::chrono::seconds(30)};
}

}  // namespace kiln::cache
