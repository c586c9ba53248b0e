#pragma once

#include <kiln/options.h>

#include <string_view>

namespace kiln {

/// Fills what the program left unset from the environment, then from Kiln's defaults. Only the log
/// level may stay unset, and the cache folder where the user has no home.
Options resolve(Options options);

std::string_view name_of(Specialize mode);
Specialize parse_specialize(std::string_view name);

}  // namespace kiln
