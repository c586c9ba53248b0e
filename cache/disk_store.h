#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "cache/key.h"

namespace kiln::cache {

using Warn = std::function<void(std::string_view)>;

/// Entries in a folder that any number of threads and processes share. No fault of the folder or
/// of an entry is thrown from get() or put(): it is a warning, and a miss.
class DiskStore {
 public:
  DiskStore(const std::filesystem::path& folder, Warn warn);

  std::optional<std::string> get(const Key& key) const;
  void put(const Key& key, std::string_view value);

 private:
  std::filesystem::path path_of(const std::string& digest) const;

  std::filesystem::path root_;
  Warn warn_;
  std::atomic<bool> warned_of_writes_ = false;
};

}  // namespace kiln::cache
