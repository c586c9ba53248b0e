#include "runtime/backends/library.h"

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <system_error>

#include "cache/bytes.h"
#include "cache/file.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

void add_root(std::vector<std::string>& folders, const std::string& root) {
  for (const char* below : {"/lib64", "/lib"}) folders.push_back(root + below);
}

/// The folders in which ldconfig found one of these names. Its cache ends in a table of full paths.
std::vector<std::string> loader_folders(const std::vector<std::string>& file_names) {
  std::vector<std::string> folders;
  std::string table;
  try {
    table = cache::read_file("/etc/ld.so.cache");
  } catch (const std::system_error&) {
    return folders;
  }
  for (const std::string& name : file_names) {
    const std::size_t end = table.find("/" + name + '\0');
    if (end == std::string::npos) continue;
    const std::size_t begin = table.rfind('\0', end) + 1;
    folders.push_back(table.substr(begin, end - begin));
  }
  return folders;
}

std::vector<std::string> folders_to_search(const LibrarySearch& search) {
  std::vector<std::string> folders = split(environment("LD_LIBRARY_PATH"), ":");
  for (const char* variable : search.root_variables) {
    if (const std::string root = environment(variable); !root.empty()) add_root(folders, root);
  }
  std::ranges::move(loader_folders(search.file_names), std::back_inserter(folders));
  for (const std::string& pattern : search.usual_roots) {
    glob_t matches{};
    if (::glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
      // Backwards, so that the newest of several versions comes first.
      for (std::size_t i = matches.gl_pathc; i-- > 0;) add_root(folders, matches.gl_pathv[i]);
    }
    ::globfree(&matches);
  }
  return folders;
}

}  // namespace

LibrarySearch cuda_toolkit_library(std::string_view title, const char* override_variable,
                                   std::vector<std::string> file_names,
                                   std::string_view how_to_get) {
  std::vector<std::string> roots = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr"};
  // Where Kiln itself is in a Python environment: as a package, or as the command.
  Dl_info own{};
  ::dladdr(reinterpret_cast<const void*>(&add_root), &own);
  std::error_code unreadable;
  roots.push_back(fs::path(own.dli_fname).parent_path().parent_path() / "nvidia/*");
  roots.push_back(fs::read_symlink("/proc/self/exe", unreadable).parent_path().parent_path() /
                  "lib/python3*/site-packages/nvidia/*");
  return {title,
          override_variable,
          std::move(file_names),
          {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"},
          std::move(roots),
          how_to_get};
}

std::optional<fs::path> LibrarySearch::find() const {
  std::error_code unreadable;
  const std::string chosen = environment(override_variable);
  if (fs::is_regular_file(chosen, unreadable)) return fs::absolute(chosen);
  for (const std::string& folder :
       chosen.empty() ? folders_to_search(*this) : std::vector{chosen}) {
    for (const std::string& name : file_names) {
      const fs::path path = fs::path(folder) / name;
      if (fs::is_regular_file(path, unreadable)) return fs::absolute(path);
    }
  }
  return std::nullopt;
}

fs::path LibrarySearch::require() const {
  if (const std::optional<fs::path> path = find()) return *path;
  if (const std::string chosen = environment(override_variable); !chosen.empty()) {
    fail(ErrorKind::unavailable, "{} is not at '{}', which {} names", title, chosen,
         override_variable);
  }
  fail(ErrorKind::unavailable,
       "{} ({}) was not found. Looked in LD_LIBRARY_PATH, under {}, in the loader's cache, and "
       "under "
       "{}. {}, or set {} to its file or folder",
       title, join(file_names, " or "), join(root_variables), join(usual_roots), how_to_get,
       override_variable);
}

Library::Library(fs::path path)
    : path_(std::move(path)), handle_(::dlopen(path_.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr)
    fail(ErrorKind::unavailable, "cannot load {}: {}", path_.string(), ::dlerror());
}

void* Library::symbol(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) {
    fail(ErrorKind::unavailable, "{} has no {}; it is too old, or the wrong library",
         path_.string(), name);
  }
  return address;
}

std::string fingerprint(const fs::path& file) {
  // An ELF file starts with its build id and symbol table, and ends with the size of each section.
  // Hashing all of a 100 MB compiler would cost about as much as the compile that a hit saves.
  constexpr std::uint64_t sample = std::uint64_t{64} << 10;
  try {
    const cache::File opened = cache::open_to_read(file);
    const std::uint64_t size = opened.size();
    const std::string ends =
        opened.read(0, sample) + opened.read(size - std::min(size, sample), sample);
    return fmt::format("{}-{}", size, cache::digest_of(ends));
  } catch (const std::system_error& error) {
    fail(ErrorKind::unavailable, "cannot read {}", error.what());
  }
}

}  // namespace kiln
