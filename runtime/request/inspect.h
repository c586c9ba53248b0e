// A first pass over JSON that builds nothing, so that bad text is refused before it costs memory or
// stack.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace kiln::request {

/// Refuses text that is not JSON, repeats a key, is nested too deeply or has too many values. It is
/// a request, a record, or a list of them.
void inspect(std::string_view text);

/// The text with quotes around NaN, Infinity and -Infinity, which Python writes bare. Nothing if it
/// has none outside its strings and comments.
std::optional<std::string> with_non_finite_quoted(std::string_view text);

}  // namespace kiln::request
