// Finding and opening the vendors' libraries at run time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// A library to look for. One that the program has loaded comes first, and other architectures'
/// files are passed over.
struct LibrarySearch {
  std::string_view title;
  /// Names a file or a folder. If it is set, nothing else is tried.
  const char* override_variable;
  /// In order of preference.
  std::vector<std::string> file_names;
  /// Variables that name an installation, and the installations' usual places, as shell patterns.
  std::vector<const char*> root_variables;
  std::vector<std::string> usual_roots;
  std::string_view how_to_get;
  /// Libraries that it should match. Beside one of them, its name need have no version.
  std::vector<std::filesystem::path> companions{};

  /// For a library that is about to be used: the search may load it.
  std::optional<std::filesystem::path> find() const;
  /// The same, but failure is an error.
  std::filesystem::path require() const;

  /// For a compiler, which a process that only hits never loads: the first that `suits`.
  using Filter = std::function<bool(const std::filesystem::path&)>;
  std::optional<std::filesystem::path> find_without_loading(
      const Filter& suits = [](const auto& /*any*/) { return true; }) const;

  /// The installations that its variables name, and then those in the usual places.
  std::vector<std::filesystem::path> roots() const;

  /// Throws an error that lists where it looked.
  [[noreturn]] void report_missing() const;
};

/// For a shell pattern. They come last first, which puts the newest of several versions in front.
std::vector<std::filesystem::path> paths_matching(const std::string& pattern);

/// Patterns for site-packages, if Kiln is in a Python environment: as a package, or as the command.
std::vector<std::filesystem::path> python_package_folders();

/// A part of the CUDA toolkit, also as conda and pip install it.
LibrarySearch cuda_toolkit_library(std::string_view title, const char* override_variable,
                                   std::vector<std::string> file_names,
                                   std::string_view how_to_get);

/// An open library. It stays mapped to the end: the vendors' own threads and exit hooks outlive us.
class Library {
 public:
  explicit Library(std::filesystem::path path);

  template <class Function>
  void bind(Function*& pointer, const char* name) const {
    pointer = reinterpret_cast<Function*>(symbol(name));
  }

  /// Leaves the pointer null if the library is too old to have the function.
  template <class Function>
  void bind_if_present(Function*& pointer, const char* name) const {
    pointer = reinterpret_cast<Function*>(find_symbol(name));
  }

 private:
  void* find_symbol(const char* name) const;
  void* symbol(const char* name) const;

  std::filesystem::path path_;
  void* handle_;
};

/// Tells one build of a program or library from another, wherever and whenever it was installed.
std::string fingerprint(const std::filesystem::path& file);

}  // namespace kiln
