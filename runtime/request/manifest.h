// A file of several requests.
#pragma once

#include <kiln/error.h>

#include <functional>
#include <string_view>
#include <vector>

#include "runtime/request/json.h"

namespace kiln::request {

/// Visits one request, those of an array, or those of JSON Lines, and each of their alternatives.
/// It goes on after a bad one, up to a limit, and returns the errors, each with its place.
std::vector<Error> for_each_request(std::string_view manifest,
                                    const std::function<void(const Field&)>& visit);

}  // namespace kiln::request
