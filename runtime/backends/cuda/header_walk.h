// Which installed headers a source can reach. NVRTC does not list what it reads, and a hit must not
// load it, so this follows every #include as NVRTC would resolve it, in every branch.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cache/stamps.h"
#include "runtime/user/header_names.h"

namespace kiln::cuda {

/// All that the walk needs of a source.
struct WalkStart {
  /// The names that it may include, and does not have itself.
  std::set<std::string> wanted;
  /// Those that it has, which hide any others.
  std::set<std::string> own;
};

struct ReachedHeaders {
  /// Of each one's name within its folder, and its text.
  std::string digest;
  /// Of every path that was tried.
  cache::Stamps stamps;
  /// The dialect's headers that NVIDIA's own replace.
  std::set<std::string> replaced;
  /// The files that NVRTC cannot take as they are, by name.
  std::map<std::string, std::pair<std::filesystem::path, Respellings>> respelled;
};

ReachedHeaders walk_headers(const WalkStart& start,
                            const std::vector<std::filesystem::path>& folders);

}  // namespace kiln::cuda
