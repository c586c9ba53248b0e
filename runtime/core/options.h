#pragma once

#include <kiln/options.h>

#include <string_view>

namespace kiln {

/// Fills what the program left unset from the environment, then from Kiln's defaults. The cache
/// folder stays unset where the user has no home, and so do the options that have no default.
Options resolve(Options options);

std::string_view name_of(Specialize mode);
Specialize parse_specialize(std::string_view name);

}  // namespace kiln
