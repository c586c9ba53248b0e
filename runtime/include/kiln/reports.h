// What Kiln can say about itself, as JSON.
#pragma once

#include <kiln/options.h>

#include <string>
#include <string_view>

namespace kiln {

/// An array of the operators with their inputs, attributes and dtypes; only `name`, if it is given.
std::string describe_operators(std::string_view name = {});

/// The devices, the compilers and the cache. For anything missing, where Kiln looked for it.
std::string describe_system(const Options& options = {});

}  // namespace kiln
