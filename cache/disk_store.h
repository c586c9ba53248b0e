#pragma once

#include <atomic>
#include <cstdint>

#include "cache/folder.h"
#include "cache/lock.h"
#include "cache/store.h"

namespace kiln::cache {

/// Entries in a folder that any number of processes share, up to a cap in bytes.
class DiskStore final : public Store {
 public:
  /// No write takes this long, so an older temporary file is a dead writer's.
  static constexpr std::chrono::seconds abandoned_after{60};

  DiskStore(const std::filesystem::path& folder, std::uint64_t cap, Warn warn);

  std::optional<std::string> get(const Key& key) override;
  void put(const Key& key, std::string_view value) override;

  /// To be held while the key's value is made. Look for it again once this returns.
  Lock lock(const Key& key) const;

  const Folder& folder() const { return folder_; }

 private:
  Folder folder_;
  std::uint64_t cap_;
  Warn warn_;
  std::atomic<bool> swept_ = false;
  std::atomic<bool> warned_of_writes_ = false;
};

}  // namespace kiln::cache
