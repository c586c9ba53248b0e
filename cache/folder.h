// Where things are in a cache folder. Kiln touches no file there that is not named like one of
// these:
//
//     v1/<2 hex digits>/<32 hex digits>.kiln    an entry, by its key's digest
//     v1/work/<name>.kiln-tmp                   an entry that is being written
//     v1/work/<name>.kiln-lock                  held while a kernel is compiled, or the cache
//     pruned v1/ledger.kiln-size                       see Ledger
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace kiln::cache {

struct StoredFile {
  std::filesystem::path path;
  std::uint64_t bytes = 0;
  /// For an entry, its last use.
  std::chrono::system_clock::time_point modified;
};

class Folder {
 public:
  explicit Folder(const std::filesystem::path& path) : root_(absolute(path) / "v1") {}

  std::filesystem::path entry(const std::string& digest) const {
    return root_ / digest.substr(0, 2) / (digest + ".kiln");
  }
  std::filesystem::path work() const { return root_ / "work"; }
  std::filesystem::path lock(const std::string& name) const {
    return work() / (name + ".kiln-lock");
  }
  std::filesystem::path ledger() const { return root_ / "ledger.kiln-size"; }

  /// The least recently used first. What cannot be read, or vanishes meanwhile, is left out.
  std::vector<StoredFile> entries() const;

  /// Removes what killed processes left in the work folder, if it is at least this old.
  void sweep(std::chrono::seconds age) const;

 private:
  std::filesystem::path root_;
};

}  // namespace kiln::cache
