#include "cache/eviction.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cache/file.h"
#include "cache/lock.h"

namespace kiln::cache {
namespace {

constexpr std::uint64_t unit = 1024;

std::uint64_t units(std::uint64_t bytes) { return (bytes + unit - 1) / unit; }

}  // namespace

bool Removed::remove(const StoredFile& file) {
  if (::unlink(file.path.c_str()) != 0) return false;
  ++entries;
  bytes += file.bytes;
  return true;
}

void Ledger::add(std::uint64_t bytes, std::uint64_t cap) const {
  const File ledger(folder_.ledger(), O_WRONLY | O_CREAT | O_APPEND);
  ledger.write(std::string(units(bytes), '\0'));
  const std::uint64_t booked = ledger.size() * unit;
  // A new ledger may be one that was lost, beside entries that it does not know.
  if (booked == units(bytes) * unit) evict(cap);
  if (booked <= cap) return;
  // Another process's eviction serves us too, unless it seems to be stuck.
  const Lock lock(folder_.lock("eviction"), {});
  if (!lock.contended() || booked / 3 > cap / 2) evict(cap / 10 * 9);
}

Removed Ledger::evict(std::uint64_t keep) const {
  const File ledger(folder_.ledger(), O_WRONLY | O_CREAT);
  const std::uint64_t booked_before = ledger.size();
  const std::vector<StoredFile> files = folder_.entries();
  std::uint64_t left = 0;
  for (const StoredFile& file : files) left += units(file.bytes);
  Removed removed;
  for (const StoredFile& file : files) {
    if (left * unit <= keep) break;
    if (removed.remove(file) || errno == ENOENT) left -= units(file.bytes);
  }
  const std::uint64_t booked_meanwhile = std::max(ledger.size(), booked_before) - booked_before;
  std::filesystem::resize_file(ledger.path(), left + booked_meanwhile);
  return removed;
}

}  // namespace kiln::cache
