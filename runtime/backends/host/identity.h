#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace kiln::host {

/// Tells one C++ compiler with its flags from another, without running it. A wrapper's identity
/// covers what lies behind it: the next of its name in PATH, or the programs that a script names.
std::string identity_of(const std::filesystem::path& compiler,
                        const std::vector<std::string>& flags);

}  // namespace kiln::host
