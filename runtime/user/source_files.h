// From a user's files to a Source that holds all of their text. From there on nothing needs the
// files: the key, a record and a compile worker all take the text.
#pragma once

#include <kiln/module.h>

#include <optional>

namespace kiln {

/// All of a regular file. Refuses one that is missing, or longer than `most` bytes.
std::string read_users_file(const std::filesystem::path& file, std::size_t most);

/// Reads Source::file, and every header that the source may include from beside a file or from
/// Source::include_dirs. Each becomes one of Source::headers, under a name that says nothing of
/// where the files are, and each #include is respelled to match. A source with no file of its own
/// counts as being in `folder`, if that is given.
Source with_files_read(Source source, const std::optional<std::filesystem::path>& folder = {});

}  // namespace kiln
