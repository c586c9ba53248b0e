// Looking after the disk cache. It is safe while other processes use it.
#pragma once

#include <kiln/export.h>
#include <kiln/options.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace kiln {

struct CacheUsage {
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
};

struct CacheEntry {
  std::filesystem::path path;
  std::uint64_t bytes = 0;
  std::chrono::system_clock::time_point last_used;
  /// A damaged entry has no kernel or target.
  bool damaged = false;
  std::string kernel;
  std::string target;
};

class KILN_API DiskCache {
 public:
  explicit DiskCache(const Options& options = {});

  const std::filesystem::path& folder() const { return folder_; }
  std::uint64_t cap() const { return cap_; }

  CacheUsage usage() const;
  /// Reads and checks them all. The least recently used come first.
  std::vector<CacheEntry> entries() const;

  /// Removes damaged entries, what killed processes left, and the least recently used entries
  /// that are over the cap. Like clear(), it returns what it removed, and touches only Kiln's
  /// files.
  CacheUsage prune() const;
  CacheUsage clear() const;

 private:
  std::filesystem::path folder_;
  std::uint64_t cap_ = 0;
};

}  // namespace kiln
