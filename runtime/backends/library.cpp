#include "runtime/backends/library.h"

#include <dlfcn.h>
#include <glob.h>

#include <algorithm>
#include <system_error>

#include "cache/bytes.h"
#include "cache/file.h"
#include "runtime/backends/loader.h"
#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

using Paths = std::vector<fs::path>;

void add_root(Paths& folders, const fs::path& root) {
  for (const char* below : {"lib64", "lib"}) folders.push_back(root / below);
}

std::string stem_of(const LibrarySearch& search) {
  return search.file_names[0].substr(0, search.file_names[0].find(".so"));
}

Paths files_in(const Paths& folders, const std::vector<std::string>& names) {
  Paths files;
  for (const fs::path& folder : folders) {
    for (const std::string& name : names) {
      if (loader::would_take(folder / name)) files.push_back(fs::absolute(folder / name));
    }
  }
  return files;
}

/// In folders that were picked for this library, where even a name with no version will do.
Paths files_at_home(const LibrarySearch& search, const Paths& folders) {
  std::vector<std::string> names = search.file_names;
  names.push_back(stem_of(search) + ".so");
  return files_in(folders, names);
}

bool is_overridden(const LibrarySearch& search) {
  return !environment(search.override_variable).empty();
}

/// The files that the program or its environment points to.
Paths chosen_files(const LibrarySearch& search) {
  if (is_overridden(search)) {
    const fs::path chosen = environment(search.override_variable);
    std::error_code unreadable;
    return is_regular_file(chosen, unreadable) ? Paths{fs::absolute(chosen)}
                                               : files_at_home(search, {chosen});
  }
  Paths files = loader::loaded_by_program(stem_of(search));
  for (const fs::path& companion : search.companions)
    std::ranges::move(files_at_home(search, {companion.parent_path()}), std::back_inserter(files));
  Paths folders;
  std::ranges::move(split(environment("LD_LIBRARY_PATH"), ":"), std::back_inserter(folders));
  for (const char* variable : search.root_variables) {
    if (const std::string root = environment(variable); !root.empty()) add_root(folders, root);
  }
  std::ranges::move(files_in(folders, search.file_names), std::back_inserter(files));
  return files;
}

Paths usual_files(const LibrarySearch& search) {
  Paths folders = loader::folders();
  for (const std::string& pattern : search.usual_roots) {
    for (const fs::path& root : paths_matching(pattern)) add_root(folders, root);
  }
  return files_in(folders, search.file_names);
}

Paths cached_files(const LibrarySearch& search) {
  Paths files = loader::cached(search.file_names);
  std::erase_if(files, std::not_fn(loader::would_take));
  return files;
}

}  // namespace

Paths paths_matching(const std::string& pattern) {
  Paths paths;
  glob_t matches{};
  if (::glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
    for (std::size_t i = matches.gl_pathc; i-- > 0;) paths.emplace_back(matches.gl_pathv[i]);
  }
  ::globfree(&matches);
  return paths;
}

Paths python_package_folders() {
  Dl_info own{};
  ::dladdr(reinterpret_cast<const void*>(&add_root), &own);
  std::error_code unreadable;
  // The extension and the command both lie in the package. Another program may lie in bin/.
  const fs::path above_program =
      fs::read_symlink("/proc/self/exe", unreadable).parent_path().parent_path();
  return {fs::path(own.dli_fname).parent_path().parent_path(), above_program,
          above_program / "lib/python3*/site-packages"};
}

LibrarySearch cuda_toolkit_library(std::string_view title, const char* override_variable,
                                   std::vector<std::string> file_names,
                                   std::string_view how_to_get) {
  std::vector<std::string> roots = {"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr"};
  for (const fs::path& packages : python_package_folders()) roots.push_back(packages / "nvidia/*");
  return {title,
          override_variable,
          std::move(file_names),
          {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"},
          std::move(roots),
          how_to_get};
}

std::optional<fs::path> LibrarySearch::find() const {
  if (const Paths files = chosen_files(*this); !files.empty()) return files[0];
  if (is_overridden(*this)) return std::nullopt;
  for (const std::string& name : file_names) {
    if (void* handle = loader::open(name)) return loader::path_of(handle);
  }
  const Paths files = usual_files(*this);
  return files.empty() ? std::nullopt : std::optional(files[0]);
}

fs::path LibrarySearch::require() const {
  if (const std::optional<fs::path> path = find()) return *path;
  report_missing();
}

std::optional<fs::path> LibrarySearch::find_without_loading(const Filter& suits) const {
  // The loader's cache comes last, since listing it takes a process.
  for (const auto list : {chosen_files, usual_files, cached_files}) {
    const Paths files = list(*this);
    if (const auto found = std::ranges::find_if(files, suits); found != files.end()) return *found;
    if (is_overridden(*this)) break;
  }
  return std::nullopt;
}

Paths LibrarySearch::roots() const {
  Paths roots;
  for (const char* variable : root_variables) {
    if (const std::string root = environment(variable); !root.empty()) roots.emplace_back(root);
  }
  for (const std::string& pattern : usual_roots)
    std::ranges::move(paths_matching(pattern), std::back_inserter(roots));
  return roots;
}

void LibrarySearch::report_missing() const {
  if (const std::string chosen = environment(override_variable); !chosen.empty()) {
    fail(ErrorKind::unavailable, "{} is not at '{}', which {} names", title, chosen,
         override_variable);
  }
  fail(ErrorKind::unavailable,
       "{} ({}) was not found. Looked in LD_LIBRARY_PATH, under {}, where the loader looks, and "
       "under {}. {}, or set {} to its file or folder",
       title, join(file_names, " or "), join(root_variables), join(usual_roots), how_to_get,
       override_variable);
}

Library::Library(fs::path path) : path_(std::move(path)), handle_(loader::open(path_)) {
  if (handle_ == nullptr)
    fail(ErrorKind::unavailable, "cannot load {}: {}", path_.string(), ::dlerror());
}

void* Library::find_symbol(const char* name) const { return ::dlsym(handle_, name); }

void* Library::symbol(const char* name) const {
  void* address = find_symbol(name);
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
