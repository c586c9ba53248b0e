// What the command prints.
#pragma once

#include <kiln/error.h>

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::tool {

using Json = nlohmann::ordered_json;

/// Writes a line to standard output, and flushes it. Throws if it cannot.
void print(std::string_view line);
void print_json(const Json& value);

/// In aligned columns. Those of numbers are aligned to the right.
void print_table(const std::vector<std::vector<std::string>>& rows);

/// A bar for the command's own loops, which goes when all is done.
void show_progress(std::string_view what, std::size_t done, std::size_t total);

std::string format_bytes(double bytes);

/// Writes the error's message to standard error, and returns the exit status for it.
int complain(const Error& error);
/// The same, with the error as JSON on standard output too.
int report_failure(const Error& error);

}  // namespace kiln::tool
