// Lists of dtypes and of shapes, by which one request in a manifest stands for many.
#pragma once

#include <functional>

#include "runtime/request/json.h"

namespace kiln::request {

/// Visits the request once for each pairing of a dtype with a shape. A `dtype` may be a list of
/// dtypes, and a `shape` or `strides` a list of lists. All the lists of dtypes advance together,
/// and so do all the others.
void for_each_alternative(const Field& root, const std::function<void(const Field&)>& visit);

}  // namespace kiln::request
