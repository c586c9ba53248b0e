// A model's folder, and the requests that name one.
#pragma once

#include <filesystem>

#include "runtime/request/request.h"

namespace kiln::request {

/// Refuses a `format` and a `version` that are not those of a model that this Kiln can read.
void check_model_format(const Field& root);

/// `path` is the folder, or its model.json.
Request read_model(const std::filesystem::path& path, int wave_size);

/// A request with the key `model`: that model, with the request's inputs and lengths.
Request read_model_call(const Field& root, const std::filesystem::path& folder, int wave_size);

}  // namespace kiln::request
