// A user's operator in JSON, in the form that docs/own-operators.md gives.
#pragma once

#include <memory>
#include <vector>

#include "runtime/ops/operator.h"
#include "runtime/request/source.h"

namespace kiln::request {

using Rows = std::vector<ops::SharedOperator>;

/// The rows for a definition, the name of a file of definitions, or a list of either. They are not
/// yet in the registry.
Rows read_definitions(const Field& given, const std::filesystem::path& folder,
                      SourceText text = SourceText::is_in_folder);

/// The same for a file that holds a definition, or a list of them.
Rows read_definitions_file(const std::filesystem::path& file);

}  // namespace kiln::request
