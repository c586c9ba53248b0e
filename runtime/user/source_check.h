#pragma once

#include <kiln/module.h>

namespace kiln {

/// With an option and its value as one, where they came as two: `-D`, `N=4` gives `-DN=4`.
std::vector<std::string> with_values_joined(const std::vector<std::string>& options);

bool is_kernel_name(std::string_view name);

/// Refuses a user's source whose names could be taken for code or paths, or that would read a file
/// which the cache key does not cover.
void check_source(const Source& source);

/// The same for the definition of a scalar function.
void check_function(const std::string& name, const std::string& definition);

}  // namespace kiln
