#include "runtime/backends/cuda/header_walk.h"

#include <algorithm>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "runtime/backends/compiler.h"
#include "runtime/backends/dialect.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"
#include "runtime/user/source_files.h"

namespace kiln::cuda {
namespace {

namespace fs = std::filesystem;

/// People include all of CUB for these parts. The others have host code, which NVRTC refuses.
bool is_device_code_of_cub(std::string_view header) {
  return std::ranges::any_of(
      split("block/ warp/ thread/ config. util_ptx. util_type.", " "),
      [&](const std::string& part) { return header.starts_with("cub/" + part); });
}

class Walk {
 public:
  Walk(const WalkStart& start, const std::vector<fs::path>& folders)
      : folders_(folders), names_(start.own.begin(), start.own.end()) {
    for (const std::string& name : start.wanted) add_name(name);
  }

  ReachedHeaders finish() && {
    for (; !pending_.empty(); pending_.pop_front()) read(pending_.front());
    std::ranges::sort(digests_);
    reached_.digest = cache::digest_of(join(digests_, "\n"));
    return std::move(reached_);
  }

 private:
  struct File {
    const fs::path& folder;
    fs::path name;
  };

  void add_name(const std::string& name) {
    if (!names_.insert(name).second) return;
    const auto own = std::ranges::find(kernel_templates(), name, &Header::name);
    if (own != kernel_templates().end()) return add_includes_of(own->text);
    const DialectHeader* dialect = find_dialect_header(name);
    if (dialect == nullptr) {
      search(name);
    } else if (dialect->is_nvidias && search(name)) {
      reached_.replaced.insert(name);
    } else {
      add_includes_of(dialect->text);
    }
  }

  void add_includes_of(std::string_view kilns_header) {
    for (const HeaderNames::Spelled& spelled : header_names_in(kilns_header).spelled)
      add_name(std::string(spelled.name()));
  }

  /// These two say whether there is such a file.
  bool search(const std::string& name) {
    return std::ranges::any_of(folders_, [&](const fs::path& folder) {
      return add_file({folder, name});
    });
  }

  bool add_file(const File& file) {
    const auto [path, is_new] = is_file_.try_emplace(file.folder / file.name);
    if (is_new && (path->second = reached_.stamps.add(path->first))) pending_.push_back(file);
    return path->second;
  }

  void read(const File& file) {
    const std::string text = read_users_file(file.folder / file.name, limits::source_bytes);
    digests_.push_back(file.name.string() + " " + cache::digest_of(text));
    const HeaderNames names = header_names_in(text);
    for (const HeaderNames::Spelled& spelled : names.spelled) {
      const std::string name(spelled.name());
      const fs::path beside = spelled.is_quoted()
                                  ? (file.name.parent_path() / name).lexically_normal()
                                  : fs::path(name);
      // NVRTC looks beside a file only if it may look in the current folder too.
      if (beside != name && add_file({file.folder, beside})) {
        respell(file, spelled, beside);
      } else if (file.name == "cub/cub.cuh" && !is_device_code_of_cub(name)) {
        respell(file, spelled, "cub/config.cuh");
      } else {
        add_name(name);
      }
    }
    // A macro, as in Thrust's choice of a system, may name any header of the same library.
    if (names.has_computed) add_library({file.folder, *file.name.begin()});
  }

  void respell(const File& file, const HeaderNames::Spelled& spelled, const std::string& name) {
    auto& [path, respellings] = reached_.respelled[file.name];
    path = file.folder / file.name;
    respellings.emplace(spelled.operand, name);
    add_name(name);
  }

  /// Its folders are stamped too, which shows a file that is added.
  void add_library(const File& top) {
    if (!libraries_.insert(top.folder / top.name).second) return;
    add_file(top);
    std::error_code unreadable;
    for (const fs::path& path : fs::recursive_directory_iterator(top.folder / top.name, unreadable))
      add_file({top.folder, path.lexically_relative(top.folder)});
  }

  const std::vector<fs::path>& folders_;
  std::unordered_set<std::string> names_;
  /// By path.
  std::unordered_map<std::string, bool> is_file_;
  std::unordered_set<std::string> libraries_;
  std::deque<File> pending_;
  std::vector<std::string> digests_;
  ReachedHeaders reached_;
};

}  // namespace

ReachedHeaders walk_headers(const WalkStart& start, const std::vector<fs::path>& folders) {
  return Walk(start, folders).finish();
}

}  // namespace kiln::cuda
