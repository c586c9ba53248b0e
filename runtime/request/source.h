// A user's source in JSON, as a module's record and an operator's definition both have it.
#pragma once

#include <kiln/module.h>

#include <filesystem>

#include "runtime/request/json.h"

namespace kiln::request {

/// Whether a `source` that is given in place finds quoted includes beside the JSON.
enum class SourceText { stands_alone, is_in_folder };

/// The object's `source` or `file`, `headers`, `include_dirs` and `options`, with the files read.
Source read_source(const Field& object, const std::filesystem::path& folder, SourceText text);

/// Adds those keys, for a source that has no files left to read.
void write_source(const Source& source, nlohmann::ordered_json& object);

}  // namespace kiln::request
