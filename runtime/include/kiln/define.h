// The caller's own kernel templates as operators, in the form that docs/own-operators.md gives.
#pragma once

#include <kiln/export.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// Adds the operators of a JSON definition, or of a list of them, for every Runtime and Graph of
/// this process, and returns their names. Their sources are read now, from paths that start at
/// `folder`. A name that is defined again has its new meaning from then on.
KILN_API std::vector<std::string> define(std::string_view definition,
                                         const std::filesystem::path& folder = {});

/// The same for a file that holds the JSON.
KILN_API std::vector<std::string> define_file(const std::filesystem::path& file);

}  // namespace kiln
