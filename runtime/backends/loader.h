// What the dynamic loader has loaded, and where it would look.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::loader {

/// Loads a library for good, by its path or, as the loader chooses, by its name. Null on failure.
void* open(const std::filesystem::path& library);
std::filesystem::path path_of(void* handle);

/// The libraries that the program has loaded, under any version or none: for "libnvrtc", those
/// named libnvrtc.so, libnvrtc.so.12 or, as wheels rename them, libnvrtc-672ee683.so.12. Those that
/// open() brought in are left out, so that a search does not depend on the searches before it.
std::vector<std::filesystem::path> loaded_by_program(std::string_view stem);

/// Whether it is a file that the loader would not pass over as another architecture's.
bool would_take(const std::filesystem::path& file);

/// The folders that it searches, and the files of these names in its cache. Neither loads them.
std::vector<std::filesystem::path> folders();
std::vector<std::filesystem::path> cached(const std::vector<std::string>& names);

}  // namespace kiln::loader
