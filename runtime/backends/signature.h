// The types of a user's kernel's parameters. No binary format says them (PTX has no signedness), so
// the compiler is made to leave them in the binary as data.
#pragma once

#include <kiln/module.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/backends/compiler.h"

namespace kiln {

/// Text to follow a source that has these kernels. It includes nothing.
std::string signature_source(const std::vector<std::string>& kernels);

/// Of `binary.kernels[kernel]`, one for each parameter. Only the sizes are known if the binary was
/// compiled without signature_source().
std::vector<ParameterType> parameter_types(const Binary& binary, std::size_t kernel);

/// The argument that means `number`, in the low `type.size` bytes. It refuses a number that does
/// not fit, and leaves the caller to say which argument that was.
std::uint64_t encode_argument(const Scalar& number, const ParameterType& type);

}  // namespace kiln
