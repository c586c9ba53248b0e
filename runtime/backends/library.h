// Finding and opening the vendors' libraries at run time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// A library to look for. The search reads the file system only, and loads nothing.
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

  std::optional<std::filesystem::path> find() const;
  /// The same, but failure is an error that lists where it looked.
  std::filesystem::path require() const;
};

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

 private:
  void* symbol(const char* name) const;

  std::filesystem::path path_;
  void* handle_;
};

/// Tells one build of a program or library from another, wherever and whenever it was installed.
std::string fingerprint(const std::filesystem::path& file);

}  // namespace kiln
