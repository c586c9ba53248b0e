// Holding what a device computed against a case's reference.
#pragma once

#include <kiln/requests.h>

#include <optional>
#include <string>

#include "check/case.h"

namespace kiln::tool::conformance {

// Each takes a request that has run, and says what is wrong with its outputs, if anything is.

std::optional<std::string> judge_forward(const Case& each, const PreparedRequest& ran);

/// By finite differences of the reference, at a sample of each input's elements.
std::optional<std::string> judge_gradient(const Case& each, const PreparedRequest& ran);

}  // namespace kiln::tool::conformance
