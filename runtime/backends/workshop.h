// Where a compiler works, and what it may read.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cache/file.h"

namespace kiln {

/// A private folder for one compilation. Failures are std::system_error.
class Workshop {
 public:
  Workshop();
  Workshop(const Workshop&) = delete;
  Workshop& operator=(const Workshop&) = delete;
  ~Workshop();

  const std::filesystem::path& path() const { return path_; }
  cache::File create(const std::filesystem::path& name) const;

  /// The options that have GCC or Clang list the files that it reads, and then that list.
  std::vector<std::string> listing_options() const;
  std::vector<std::filesystem::path> files_read() const;

 private:
  std::filesystem::path path_;
};

/// Refuses a compilation that read a file from outside `folder`: no key would show a change to it.
/// Relative names start from that folder.
void require_inside(const std::filesystem::path& folder,
                    const std::vector<std::filesystem::path>& files);

/// LLVM takes an empty TMPDIR for the current folder, so this sets such a variable to its default.
void settle_temporary_folder();

}  // namespace kiln
